"""`ask` as a node of someone else's LangGraph graph, whose state stays as it is."""

import copy
import os
from collections.abc import Mapping, MutableMapping
from contextlib import suppress
from dataclasses import FrozenInstanceError
from typing import Any

from langchain_core.runnables import Runnable, RunnableLambda
from langgraph.channels import BaseChannel
from langgraph.config import get_config
from langgraph.graph import StateGraph
from pydantic import BaseModel, ValidationError

from sandsmith.app import Sandsmith
from sandsmith.app.graphs import build_graph
from sandsmith.core.errors import InputError, UnsupportedError, did_you_mean
from sandsmith.core.events import log
from sandsmith.integrations._support import runtime_of

__all__ = ["apply_child_output", "build_child_input", "tool_generator_node"]

_INPUTS = {"instruction": "user_query", "dataset_path": "data_path"}
_WITHOUT_DUPLICATES = ("tool_transcript", "artifact_log")
_OUTPUTS = (*_WITHOUT_DUPLICATES, "capability_gap", "errors", "warnings", "final_artifacts")
_ANSWER_KEYS = ("result", "promoted_tool")

_Channel = BaseChannel[Any, Any, Any]
_Names = Mapping[str, str | None]


def build_child_input(parent_state: Any, *, channels: _Names | None = None) -> dict[str, Any]:
    """Return the input of the `ask` graph, from the parent's `instruction` and `dataset_path`.

    Args:
        parent_state: A dict, a pydantic model or a dataclass.
        channels: The parent's own name for any channel, as in `{"instruction": "task"}`.
    """
    names, known = _names(channels), _parent_channels(parent_state)
    given = {}
    for channel, field in _INPUTS.items():
        name = names[channel]
        if name is None or (known is not None and name not in known):
            raise _no_such_channel(channel, name, known or {})
        value = _value(parent_state, name)
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        given[field] = "" if value is None else value
    return given


def apply_child_output(
    child_result: Mapping[str, Any], parent_state: Any, *, channels: _Names | None = None
) -> dict[str, Any]:
    """Merge the child's `projected_` fields into `parent_state`, and return the node's update.

    The update suits the parent's reducers: it has only what is new for a channel that has one,
    and the whole value for a channel that has none. Channels that the parent lacks, and those
    mapped to None in `channels`, are left out. A frozen state is not changed.
    """
    merged, update = _merge(child_result, parent_state, channels)
    for name, value in merged.items():
        # Each value is a new object: the old list may be the one that the channel holds.
        if isinstance(parent_state, MutableMapping):
            parent_state[name] = value
            continue
        try:
            setattr(parent_state, name, value)
        except FrozenInstanceError:
            break
        except ValidationError as error:
            if not error.errors()[0]["type"].startswith("frozen"):
                raise
    return update


def tool_generator_node(
    app: Sandsmith | None = None, *, channels: _Names | None = None
) -> Runnable[Any, dict[str, Any]]:
    """Return a node that answers the parent's `instruction` about its `dataset_path`.

    It works under `invoke` and `ainvoke`. A question that fails adds to `errors`, and does not
    raise. Nothing of the child's own state is written to the parent's checkpoints.

    Args:
        app: Whose configuration and registry to use; by default, those of `sandsmith.ask`.
        channels: The parent's own name for any channel, or None to leave an output out.
    """
    _names(channels)
    child = build_graph(runtime_of(app), "ask", checkpointer=False)

    def blocking(state: Any) -> dict[str, Any]:
        result = child.invoke(build_child_input(state, channels=channels))
        return _merge(result, state, channels)[1]

    async def waiting(state: Any) -> dict[str, Any]:
        result = await child.ainvoke(build_child_input(state, channels=channels))
        return _merge(result, state, channels)[1]

    return RunnableLambda(blocking, waiting, name="tool_generator")


def _merge(
    result: Mapping[str, Any], state: Any, channels: _Names | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the channels' values after the merge, and the update that leads to them."""
    names, known = _names(channels), _parent_channels(state)
    merged, update = {}, {}
    for channel in _OUTPUTS:
        name, field = names[channel], f"projected_{channel}"
        if name is None or field not in result:
            continue
        new = copy.deepcopy(result[field])
        if known is not None and name not in known:
            if name != channel:
                raise _no_such_channel(channel, name, known)
            if channel == "errors" and new:
                log.warning("The parent graph has no `errors` channel for these: %r", new)
            continue
        if channel == "capability_gap":
            merged[name] = update[name] = new
            continue
        if name in merged:  # two outputs go to one channel
            before, sent = merged[name], update.get(name)
        else:
            before, sent = _value(state, name), None
        if channel == "final_artifacts":
            # An earlier answer must not pass for this one, and a reducer can remove no key.
            held = dict(before or {})
            new = {key: None for key in _ANSWER_KEYS if key in held} | (new or {})
            merged[name] = held | new
        else:
            new = _unseen(new or [], before) if channel in _WITHOUT_DUPLICATES else new or []
            merged[name] = [*(before or ()), *new]
        if new and known and _accumulates(known[name], before, new):
            update[name] = [*sent, *new] if sent else new
        elif new:
            update[name] = merged[name]
    return merged, update


def _unseen(entries: list[Any], before: Any) -> list[Any]:
    def plain(entry: Any) -> Any:
        if isinstance(entry, BaseModel):
            return entry.model_dump(exclude_unset=True)
        return os.fspath(entry) if isinstance(entry, os.PathLike) else entry

    held = [plain(entry) for entry in before or ()]
    return [e for at, e in enumerate(entries) if e not in held and e not in entries[:at]]


def _accumulates(channel: _Channel, before: Any, new: Any) -> bool:
    """Say whether a channel adds an update to what it holds, by trying it on a copy."""
    if not before:
        return False  # what is new is then the whole value
    trial = channel.from_checkpoint(copy.deepcopy(before))
    trial.update([copy.deepcopy(new)])
    return bool(trial.get() != new)


def _parent_channels(state: Any) -> Mapping[str, _Channel] | None:
    """Return the channels of the running graph, or else of the state's class, if it has one."""
    read = None
    with suppress(RuntimeError):  # no graph is running
        read = get_config().get("configurable", {}).get("__pregel_read")
    # A dict says nothing of its reducers, and LangGraph shows a node its channels only here.
    for argument in getattr(read, "args", ()):
        if isinstance(argument, Mapping) and any(
            isinstance(value, BaseChannel) for value in argument.values()
        ):
            return argument
    if not isinstance(state, Mapping):
        return StateGraph(type(state)).channels
    if read is not None:
        raise UnsupportedError(
            "This version of LangGraph hides the reducers of a dict state, so entries could be "
            "lost or doubled. Upgrade Sandsmith, or use a pydantic model or a dataclass."
        )
    return None


def _value(state: Any, name: str) -> Any:
    return state.get(name) if isinstance(state, Mapping) else getattr(state, name, None)


def _names(channels: _Names | None) -> dict[str, str | None]:
    names: dict[str, str | None] = {name: name for name in (*_INPUTS, *_OUTPUTS)}
    for channel in channels or {}:
        if channel not in names:
            raise InputError(f"channels has no key '{channel}'. {did_you_mean(channel, names)}")
    return names | dict(channels or {})


def _no_such_channel(channel: str, name: str | None, known: Mapping[str, Any]) -> InputError:
    own = (key for key in known if key.isidentifier() and not key.startswith("__"))
    return InputError(
        f"The parent's state has no channel {name!r}. Give its name with "
        f"channels={{'{channel}': NAME}}. {did_you_mean(str(name), own)}"
    )
