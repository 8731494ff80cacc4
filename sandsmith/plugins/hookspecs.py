"""The hooks. Each returns a mapping from a name to a `Factory`, and imports no SDK to do so."""

from collections.abc import Mapping

import pluggy

from sandsmith.core.component import Factory

hookspec = pluggy.HookspecMarker("sandsmith")


@hookspec
def sandsmith_sandboxes() -> Mapping[str, Factory]:
    """Announce `SandboxBackend` classes, chosen by `sandbox.mode`."""
    return {}


@hookspec
def sandsmith_model_providers() -> Mapping[str, Factory]:
    """Announce `ModelProvider` classes, chosen by the `provider:` prefix of a model name."""
    return {}


@hookspec
def sandsmith_validators() -> Mapping[str, Factory]:
    """Announce `Validator` classes, chosen by `validation.extra_validators`."""
    return {}


@hookspec
def sandsmith_recipes() -> Mapping[str, Factory]:
    """Announce `Recipe` classes, each named after the operation that it computes."""
    return {}


@hookspec
def sandsmith_readers() -> Mapping[str, Factory]:
    """Announce `Reader` classes. Each is offered every question, unless it is disabled."""
    return {}


@hookspec
def sandsmith_sources() -> Mapping[str, Factory]:
    """Announce `DataSource` classes. The first, by name, that accepts some data fetches them."""
    return {}


@hookspec
def sandsmith_listeners() -> Mapping[str, Factory]:
    """Announce `Listener` classes, chosen by `listeners.enabled`."""
    return {}


@hookspec
def sandsmith_project_kinds() -> Mapping[str, Factory]:
    """Announce `ProjectKind` classes, chosen by `build --kind`."""
    return {}
