"""The data source contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from sandsmith.core.component import PluginOptions


class DataSource(ABC):
    """Turns something that a user gives as data, such as a warehouse's address, into files.

    Constructing it must be quick and contact no service. Its methods run in a worker thread.
    What a user gives is recorded with the answer, so credentials belong in the options.

    Attributes:
        Options: The model that validates this source's entry under `sources`.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def accepts(self, data: object) -> bool:
        """Say whether this source can fetch `data`, which may be any object. Contact no service."""

    @abstractmethod
    def fetch(self, data: Any, folder: Path) -> Mapping[str, Path]:
        """Return at least one file under its table's name, in any format that Sandsmith reads.

        Make new files in `folder`, which is empty and is removed afterwards. Parquet keeps types
        best. Where a file holds several tables, as a workbook does, they keep their own names.

        Raises:
            InputError: There are no such data.
            ServiceError: The service that holds them is unavailable.
            ConfigError: A key or setting is missing or wrong.
        """
