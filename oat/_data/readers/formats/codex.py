"""Codex CLI's rollout logs, its early logs with no envelope, and the output of `codex exec --json`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import is_item, role_of
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.values import Json, dig, first, mapping, objects, present, string, word
from oat._data.runs import Run

Lines = list[tuple[int, Json]]

_INJECTED = re.compile(r"\s*(<[a-z]+_[a-z_]+>|# AGENTS\.md)")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})", re.MULTILINE)
_UUID_7 = re.compile(r"([0-9a-f]{8})-([0-9a-f]{4})-7[0-9a-f]{3}-")
_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def detect(record: Json) -> bool:
    if record.get("type") in _ENVELOPES:
        return "payload" in record
    return record.get("type") in ("thread.started", "item.completed") or "record_type" in record or _is_header(record)


def split(lines: list[Json], origin: Origin) -> Iterator[Json]:
    """Sessions may have been joined into one file. A fork repeats its parent's header, which begins none."""
    session: Json = {"header": {}, "lines": [], "ancestors": []}
    is_done = False
    for source, line in enumerate(lines):
        kind = line.get("type")
        if kind in ("session_meta", "thread.started") or _is_header(line):
            header = mapping(line.get("payload")) or line
            known = (_session_id(session["header"]), *session["ancestors"])
            if is_done and _session_id(header) not in known:
                yield session
                session, is_done = {"header": {}, "lines": [], "ancestors": []}, False
            session["header"] = session["header"] or header
            session["has_copy"] = session.get("has_copy") or _session_id(header) != _session_id(session["header"])
            session["ancestors"] += filter(None, [header.get("forked_from_id")])
        else:
            session["lines"].append((source, line))
            item = _item(line)
            is_done = is_done or kind == "item.completed" or is_item(item) or role_of(item) == "assistant"
    yield session


def read(session: Json, origin: Origin) -> Run:
    header, builder = session["header"], StepBuilder()
    builder.system(string(header.get("instructions") or dig(header, "base_instructions", "text")))
    typed = {text for _, line in session["lines"] if (text := _typed(mapping(line.get("payload"))))}
    for source, line in _after_rollbacks(_own_lines(session, typed), typed):
        item = _item(line)
        role = role_of(item)
        if line.get("type") == "item.completed":
            for translated in _from_exec(mapping(line.get("item"))):
                builder.take(translated, source)
        elif role == "system" or (role == "user" and _is_injected(text_of(item.get("content")), typed)):
            if not builder.steps:
                builder.system(text_of(item.get("content")))
        elif item.get("type") == "agent_message" and "recipient" in item:
            builder.user("\n".join(string(part["text"]) for part in objects(item.get("content")) if "text" in part))
        elif role or is_item(item):
            builder.take(item, source)
    for call in (call for step in builder.steps for call in step.calls if call.result):
        call.error = call.error or _exit_code(string(call.result)) not in (None, 0)
    return builder.run(_session_id(header), metadata=present(header, "cli_version", "agent_nickname", "forked_from_id"))


def _unique(lines: Lines) -> Lines:
    """A resumed session may write its history again."""
    unique: dict[object, tuple[int, Json]] = {}
    for source, line in lines:
        unique.setdefault(string(line) if line.get("timestamp") else source, (source, line))
    return list(unique.values())


def _own_lines(session: Json, typed: set[str]) -> Lines:
    """A sub-agent's log may open with a copy of its parent's, under new timestamps."""
    header, lines = session["header"], _unique(session["lines"])
    start = header.get("subagent_history_start_ordinal")
    if isinstance(start, int) and all(isinstance(line.get("ordinal"), int) for _, line in lines):
        return [(source, line) for source, line in lines if line["ordinal"] >= start]
    is_subagent = header.get("thread_source") == "subagent" or dig(header, "source", "subagent") is not None
    if not (is_subagent and (header.get("forked_from_id") or session["has_copy"])):
        return lines
    born = _made_at(_session_id(header))
    turns = {n: made for n, (_, line) in enumerate(lines) if (made := _made_at(dig(line, "payload", "turn_id")))}
    if born and turns:
        return lines[next((n for n, made in turns.items() if made >= born), len(lines)) :]
    prompts = [n for n, (_, line) in enumerate(lines) if _is_prompt(line, typed)]
    return lines[prompts[-1] :] if prompts and session["has_copy"] else lines


def _made_at(uuid: object) -> int | None:
    """The milliseconds that a version 7 UUID begins with."""
    found = _UUID_7.match(string(uuid))
    return int(found[1] + found[2], 16) if found else None


def _after_rollbacks(lines: Lines, typed: set[str]) -> Lines:
    kept: Lines = []
    prompts: list[int] = []
    for source, line in lines:
        count = dig(line, "payload", "num_turns") if dig(line, "payload", "type") == "thread_rolled_back" else 0
        if isinstance(count, int) and count > 0 and prompts:
            del kept[prompts[-count:][0] :], prompts[-count:]
        if _is_prompt(line, typed):
            prompts.append(len(kept))
        kept.append((source, line))
    return kept


def _is_prompt(line: Json, typed: set[str]) -> bool:
    item = _item(line)
    return role_of(item) == "user" and not _is_injected(text_of(item.get("content")), typed)


def _is_header(line: Json) -> bool:
    return "instructions" in line and {"id", "timestamp"} <= line.keys() <= {"id", "timestamp", "instructions", "git"}


def _session_id(header: Json) -> object:
    return first(header, "id", "thread_id")


def _item(line: Json) -> Json:
    if "payload" not in line:
        return line
    return mapping(line["payload"]) if line.get("type") == "response_item" else {}


def _typed(event: Json) -> str:
    if event.get("type") == "user_message":
        return string(event.get("message"))
    return text_of(dig(event, "item", "content")) if dig(event, "item", "type") == "UserMessage" else ""


def _is_injected(text: str, typed: set[str]) -> bool:
    if text in typed:
        return False
    return bool(_INJECTED.match(text)) or (bool(typed) and not any(words in text for words in typed))


def _exit_code(output: str) -> object:
    if output.startswith("{"):
        return dig(unwrapped(output), "metadata", "exit_code")
    # Only the header counts, not what the command printed.
    found = _EXIT_CODE.search(output[:500].partition("Output:")[0])
    return int(found[1]) if found else None


def _from_exec(item: Json) -> list[Json]:
    """An item of `codex exec --json` as Responses items."""
    kind = word(first(item, "type", "item_type"))
    if kind in ("agent_message", "assistant_message"):
        return [{"role": "assistant", "content": [{"type": "output_text", "text": item.get("text")}]}]
    if kind == "reasoning":
        return [{"type": "reasoning", "text": item.get("text")}]
    if kind not in ("command_execution", "file_change", "mcp_tool_call", "web_search"):
        return []
    name = item.get("tool") or {"command_execution": "shell", "file_change": "apply_patch"}.get(kind, kind)
    given = item.get("arguments") or present(item, "command", "changes", "query")
    output = result_text(first(item, "aggregated_output", "error") or dig(item, "result", "content"))
    status = "failed" if item.get("exit_code") else item.get("status")
    return [
        {"type": "function_call", "name": name, "arguments": given},
        {"type": "function_call_output", "output": output, "status": status},
    ]


FORMAT = Format("codex", detect, read, split, is_log=True)
