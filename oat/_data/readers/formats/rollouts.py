"""Rollouts that trainers log: prompts and completions of TRL and verifiers, verl's dumps, and ART's trajectories."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import api_log, chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import is_message
from oat._data.readers.outcomes import OUTCOME_FIELDS
from oat._data.readers.textcalls import between
from oat._data.readers.values import Json, first, items, mapping, objects, present, string
from oat._data.runs import Run

_ROLE = "(system|user|assistant|tool|ipython)"
_MARKED_TURN = re.compile(rf"<\|(?:im_start|start_header_id)\|>{_ROLE}(?:<\|end_header_id\|>)?\n")
# Decoding without special tokens leaves the bare role, on a line of its own or straight after a closing tag.
_BARE_TURN = re.compile(rf"(?:^|(?<=>)){_ROLE}\n", re.MULTILINE)
_END_TOKENS = re.compile(r"<\|(?:im_end|eot_id|eom_id|endoftext|end_of_text|begin_of_text)\|>")
_EXCHANGE_KINDS = ("chat_completions", "responses", "messages")


def detect(record: Json) -> bool:
    if record.get("prompt") is not None:
        return any(isinstance(record.get(key), str | list) for key in ("completion", "response", "responses"))
    is_text = isinstance(record.get("input"), str) and isinstance(record.get("output"), str)
    return is_text and ("score" in record or "reward" in record or "gts" in record)


def split(record: Json, origin: Origin) -> Iterator[Json]:
    """verl's generated data sets hold all the responses to a prompt in one row."""
    if "completion" in record or not isinstance(record.get("responses"), list):
        yield record
    else:
        yield from ({**record, "completion": response} for response in record["responses"])


def read(record: Json, origin: Origin) -> Run:
    prompt = _messages(first(record, "prompt", "input"), "user")
    completion = _messages(first(record, "completion", "response", "output"), "assistant")
    task = first(record, "task_id", "instance_id", "example_id")
    run = chat.finished_run(chat.read_messages(record, prompt + completion), {**record, "task_id": task}, origin)
    if not present(record, *OUTCOME_FIELDS):
        name = "score" if record.get("acc") is None else "acc"
        run.success = origin.grade(record.get(name), name)
    run.metadata |= present(record, "step", "advantage", "data_source")
    return run


def _messages(given: Any, role: str) -> list[Any]:
    """Messages as they are, or as a chat template wrote them out."""
    # A column of mixed types holds each message as JSON text.
    listed = [unwrapped(message) for message in items(unwrapped(given))]
    if listed and is_message(listed[0]):
        return listed
    text = string(given)
    has_bare_roles = "<tool_response>" in text if role == "assistant" else bool(_BARE_TURN.match(text))
    marker = _BARE_TURN if has_bare_roles and not _MARKED_TURN.search(text) else _MARKED_TURN
    opening, *rest = marker.split(text)
    turns = zip([role, *rest[::2]], [opening, *rest[1::2]], strict=True)
    messages = [_message(speaker, _END_TOKENS.sub("", body).strip()) for speaker, body in turns]
    # A prompt ends with the header of the turn that is to come.
    said = [message for message in messages if message["content"] or message.get("reasoning_content")]
    return said or [{"role": role, "content": ""}]


def _message(role: str, text: str) -> Json:
    if role != "assistant":
        return {"role": role, "content": text}
    # The template may have opened the thought in the prompt.
    opened_text = f"<think>{text}" if "</think>" in text and "<think>" not in text else text
    said, thoughts = between(opened_text, "<think>", "</think>")
    return {"role": role, "content": said, "reasoning_content": "\n".join(thoughts).strip()}


def detect_art(record: Json) -> bool:
    trajectories = objects(record.get("trajectories"))[:1] or [record]
    return "trajectory_json" in record or any(map(_is_art_trajectory, trajectories))


def _is_art_trajectory(record: Json) -> bool:
    return "messages_and_choices" in record or ("exchanges" in record and "reward" in record)


def split_art(record: Json, origin: Origin) -> Iterator[Json]:
    """A record is a group of trajectories, one trajectory, or a row of Parquet that holds one as text."""
    shared = mapping(unwrapped(record.get("group_metadata" if "trajectory_json" in record else "metadata")))
    for trajectory in objects(record.get("trajectories")) or [
        mapping(unwrapped(record.get("trajectory_json"))) or record
    ]:
        yield {**trajectory, "metadata": shared | mapping(unwrapped(trajectory.get("metadata")))}


def read_art(trajectory: Json, origin: Origin) -> Run:
    conversations = [{"messages": trajectory["messages_and_choices"]}] if trajectory.get("messages_and_choices") else []
    for kind in _EXCHANGE_KINDS:
        conversations += api_log.split(objects(mapping(trajectory.get("exchanges")).get(kind)), origin)
    if len(conversations) > 1 or trajectory.get("additional_histories"):
        origin.note("the trajectory holds several conversations, and only the first is read")
    fields = {key: value for key, value in trajectory.items() if value is not None}
    task = first(trajectory["metadata"], "task_id", "scenario_id")
    return chat.read({"task_id": task, **next(iter(conversations), {"messages": []}), **fields}, origin)


FORMAT = Format("rollouts", detect, read, split)
ART = Format("art", detect_art, read_art, split_art)
