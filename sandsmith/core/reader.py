"""The reader contract."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import Reading
from sandsmith.core.recipe import Recipe


class Reader(ABC):
    """Proposes a recipe for the questions that it is certain of, and is silent on all others.

    A reader cannot decline a question. The model is shown what it proposes, and may read the
    question for itself instead. It is made with no arguments, and called in a worker thread.
    """

    @abstractmethod
    def read(
        self, question: str, tables: Sequence[TableProfile], recipes: Mapping[str, Recipe]
    ) -> Reading | None:
        """Return the one reading that answers all of the question, or None."""
