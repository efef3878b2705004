"""The built-in formats. A format's module is imported when a record may first be of that format."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, lru_cache
from importlib import import_module

from oat._data.readers.format import Format
from oat._data.readers.values import Json

_ANY = ()
# Each format in the order they are tried, with the keys of which its `detect` needs at least one.
# Several have `messages`, so the general ones come last.
BUILT_IN: dict[str, tuple[str, ...]] = {
    "converted.FORMAT": ("steps",),
    "inspect_ai.FORMAT": ("eval", "epoch"),
    "atif.FORMAT": ("schema_version", "trajectory"),
    "swe_agent.MINI": ("trajectory_format", "info", "messages"),
    "swe_agent.FORMAT": ("attempts", "history", "trajectory"),
    "tau.TAU2": ("simulations", "reward_info"),
    "tau.TAU": ("traj",),
    "toolbench.FORMAT": ("answer_generation",),
    "annotated.WHO_AND_WHEN": ("history",),
    "annotated.PROCESS_BENCH": ("step_labels",),
    "openhands.OUTPUT": ("history", "events", "messages"),
    "sharegpt.FORMAT": ("conversations", "messages", "trajectory", "conversation"),
    "rollouts.ART": ("trajectories", "trajectory_json", "messages_and_choices", "exchanges"),
    "batch.FORMAT": ("custom_id",),
    "mlflow.FORMAT": ("info", "trace", "traces", "spans"),
    "api_log.FORMAT": (
        *("request", "body", "model", "modelId", "previous_response_id", "type", "object", "choices", "candidates"),
        *("done", "messageStart", "messageStop", "contentBlockStart", "contentBlockDelta", "contentBlockStop"),
    ),
    "gemini_cli.FORMAT": ("sessionId", "type"),
    # A record with `messages` is a run, whatever fields of a span or an event it also has.
    "chat.PLAIN": ("messages",),
    "adk.SESSION": ("events", "eval_case_results", "evalCaseResults"),
    "adk.EVENTS": ("author",),
    "smolagents.RESULT": ("steps",),
    "smolagents.STEPS": ("step_number", "task_images", "plan"),
    "agents_sdk.FORMAT": ("span_data", "object", "data"),
    "langsmith.FORMAT": ("run_type", "dotted_order", "runs"),
    "otel.FORMAT": _ANY,
    "langfuse.DOWNLOAD": _ANY,
    "langfuse.OBSERVATIONS": _ANY,
    "codex.FORMAT": ("type", "record_type", "instructions"),
    "claude_code.FORMAT": ("session_id", "sessionId"),
    "openhands.EVENTS": ("kind", "action", "observation"),
    "rollouts.FORMAT": ("prompt", "output"),
    "chat.OPENAI": _ANY,
    "chat.LANGCHAIN": _ANY,
    "chat.RESPONSES": _ANY,
    "chat.ANTHROPIC": _ANY,
    "chat.PYDANTIC_AI": _ANY,
    "chat.VERCEL": _ANY,
    "arrays.FORMAT": _ANY,
    "harbor.CRASH": ("trial_name",),
}
_LISTED_KEYS = frozenset(key for keys in BUILT_IN.values() for key in keys)


def built_in() -> list[Format]:
    return list(map(_imported, BUILT_IN))


def candidates(record: Json) -> Iterator[Format]:
    """The formats that a record with these keys may be of."""
    return map(_imported, _with_keys(_LISTED_KEYS.intersection(record)))


@lru_cache(256)
def _with_keys(present: frozenset[str]) -> list[str]:
    return [path for path, keys in BUILT_IN.items() if not keys or present.intersection(keys)]


@cache
def _imported(path: str) -> Format:
    module, _, name = path.partition(".")
    known: Format = getattr(import_module(f"{__name__}.{module}"), name)
    return known
