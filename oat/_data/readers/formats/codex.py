"""Codex CLI's rollout logs, its early logs with no envelope, and the output of `codex exec --json`."""

from __future__ import annotations

import re
from collections.abc import Iterator

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.messages import is_item, role_of
from oat._data.readers.parts import result_text, text_of
from oat._data.readers.values import Json, dig, first, mapping, present, string, word
from oat._data.runs import Run

_INJECTED = re.compile(r"\s*(<[a-z]+_[a-z_]+>|# AGENTS\.md)")
_EXIT_CODE = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d{1,9})", re.MULTILINE)
_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def detect(record: Json) -> bool:
    if record.get("type") in _ENVELOPES:
        return "payload" in record
    return record.get("type") in ("thread.started", "item.completed") or "record_type" in record or _is_header(record)


def split(lines: list[Json], origin: Origin) -> Iterator[Json]:
    """Sessions may have been joined into one file. A fork repeats its parent's header, which begins none."""
    session: Json = {"header": {}, "lines": []}
    is_done = False
    for source, line in enumerate(lines):
        kind = line.get("type")
        if kind in ("session_meta", "thread.started") or _is_header(line):
            header = mapping(line.get("payload")) or line
            known = (_session_id(session["header"]), session["header"].get("forked_from_id"))
            if is_done and _session_id(header) not in known:
                yield session
                session, is_done = {"header": {}, "lines": []}, False
            session["header"] = session["header"] or header
        else:
            session["lines"].append((source, line))
            item = _item(line)
            is_done = is_done or kind == "item.completed" or is_item(item) or role_of(item) == "assistant"
    yield session


def read(session: Json, origin: Origin) -> Run:
    header, builder = session["header"], StepBuilder()
    builder.system(string(header.get("instructions") or dig(header, "base_instructions", "text")))
    typed = {text for _, line in session["lines"] if (text := _typed(mapping(line.get("payload"))))}
    seen: set[str] = set()
    for source, line in session["lines"]:
        item = _item(line)
        if item and line.get("timestamp"):
            # A resumed session may write its history again.
            if (written := string(line)) in seen:
                continue
            seen.add(written)
        role = role_of(item)
        if line.get("type") == "item.completed":
            for translated in _from_exec(mapping(line.get("item"))):
                builder.take(translated, source)
        elif role == "system" or (role == "user" and _is_injected(text_of(item.get("content")), typed)):
            if not builder.steps:
                builder.system(text_of(item.get("content")))
        elif role or is_item(item):
            builder.take(item, source)
    for call in (call for step in builder.steps for call in step.calls if call.result):
        call.error = call.error or _exit_code(string(call.result)) not in (None, 0)
    return builder.run(_session_id(header), metadata=present(header, "cli_version", "agent_nickname", "forked_from_id"))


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
