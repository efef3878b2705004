"""Claude Code's session logs and its `stream-json`. A session is one run, with its sub-agents' turns as steps."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from oat._data.readers.bytestream import peek
from oat._data.readers.format import Format, Origin
from oat._data.readers.messages import content_of
from oat._data.readers.textcalls import between
from oat._data.readers.transcript import Transcript
from oat._data.readers.values import Json, dig, first, mapping, string, word
from oat._data.runs import Run, Step

_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([^"]+)"')
_NOT_TYPED = ("isMeta", "isCompactSummary", "isVisibleInTranscriptOnly", "isSynthetic")
_LOCAL_OUTPUT = ("<local-command-stdout>", "<local-command-stderr>", "<local-command-caveat>")
_LONGEST_BOOKKEEPING = 200


def detect(record: Json) -> bool:
    if "session_id" in record and "sessionId" not in record:
        is_init = record.get("type") == "system" and record.get("subtype") == "init"
        is_message = _speaker(record) is not None and isinstance(record.get("message"), dict)
        return is_init or is_message or "parent_tool_use_id" in record
    return "sessionId" in record and ("parentUuid" in record or ("uuid" in record and "message" in record))


def split(lines: list[Json], origin: Origin) -> Iterator[Json]:
    """A resumed session continues the chain of an earlier one under a new id, and stays one run."""
    sessions: dict[str, list[tuple[int, Json]]] = {}
    session_of: dict[str, str] = {}
    for source, line in enumerate(lines):
        uuid = string(line.get("uuid"))
        if uuid in session_of or not _session(line):
            continue
        own = f"session {_session(line)}"
        session = session_of.get(string(line.get("parentUuid"))) or session_of.get(own) or own
        session_of |= {own: session, uuid or own: session}
        if _speaker(line) or line.get("subtype") == "init":
            sessions.setdefault(session, []).append((source, line))
    by_uuid = {string(line["uuid"]): line for line in lines if line.get("uuid")}
    for session_lines in sessions.values():
        main = [line for _, line in session_lines if not line.get("isSidechain")]
        last = session_lines[-1][1]
        # The lines of sub-agents' own files come after the session's.
        if main and last.get("isSidechain") and all(line.get("timestamp") for _, line in session_lines):
            session_lines.sort(key=lambda entry: string(entry[1]["timestamp"]))
        name = _session(main[-1]) if main else f"{_session(last)}/{string(last.get('agentId')) or 'subagent'}"
        yield {"id": name, "lines": _after_rewinds(session_lines, by_uuid), "has_main": bool(main)}


def _session(line: Json) -> str:
    return string(first(line, "sessionId", "session_id"))


def _speaker(line: Json) -> str | None:
    roles = word(line.get("type")), word(dig(line, "message", "role"))
    return next((role for role in roles if role in ("user", "assistant")), None)


def _after_rewinds(lines: list[tuple[int, Json]], by_uuid: dict[str, Json]) -> list[tuple[int, Json]]:
    """A prompt that follows the same line as an earlier prompt replaces it, with all that came of it."""
    kept: list[tuple[int, Json]] = []
    prompts: dict[str, int] = {}
    is_chained = any(line.get("parentUuid") for _, line in lines)
    for source, line in lines:
        if is_chained and _is_prompt(line) and (before := _line_before(line, by_uuid)) is not None:
            if before in prompts:
                del kept[prompts[before] :]
                while prompts.popitem()[0] != before:
                    pass
            prompts[before] = len(kept)
        if _speaker(line):
            kept.append((source, line))
    return kept


def _is_prompt(line: Json) -> bool:
    if _speaker(line) != "user" or "parentUuid" not in line or any(map(line.get, ("isSidechain", *_NOT_TYPED))):
        return False
    text, _, _, results = content_of(mapping(line.get("message")))
    return not results and not text.startswith((*_LOCAL_OUTPUT, "[Request interrupted"))


def _line_before(line: Json, by_uuid: dict[str, Json]) -> str | None:
    """The id of the message before, past any bookkeeping. It is empty at the start, and None where it is lost."""
    for _ in range(_LONGEST_BOOKKEEPING):
        parent = string(first(line, "parentUuid", "logicalParentUuid"))
        if not parent:
            return None if line.get("subtype") == "compact_boundary" else ""
        line = by_uuid.get(parent, {})
        if not line or (_speaker(line) and not line.get("isMeta")):
            return parent if line else None
    return None


def read(session: Json, origin: Origin) -> Run:
    reader = SessionReader(session["has_main"])
    for source, line in session["lines"]:
        reader.line(line, source)
    reader.require_content()
    return reader.run(session["id"])


def companions(paths: Sequence[Path]) -> dict[Path, Path]:
    agents = [path for path in paths if path.name.startswith("agent-")]
    folders = {path.parent for path in agents}
    listed = set(paths)
    sessions = {
        (path.parent, _session_id(path)): path
        for path in paths
        if path.parent in folders and path.suffix == ".jsonl" and not path.name.startswith("agent-")
    }
    parts = {}
    for path in agents:
        above = path.parent.parent
        if path.parent.name == "subagents" and (main := above.parent / f"{above.name}.jsonl") in listed:
            parts[path] = main
        elif (session := _session_id(path)) and (path.parent, session) in sessions:
            parts[path] = sessions[path.parent, session]
    return parts


def _session_id(path: Path) -> bytes | None:
    found = _SESSION_ID.search(peek(path, 1 << 18))
    return found[1] if found else None


class SessionReader(Transcript):
    def __init__(self, has_main: bool) -> None:
        super().__init__()
        self._has_main = has_main
        self._replies: dict[str, Step] = {}
        self._blocks: set[tuple[str, ...]] = set()
        self._agent_of_prompt: dict[str, str] = {}
        self._agent_of_line: dict[str, str] = {}
        self._agent_of_call: dict[str, str] = {}
        self._last_main: Step | None = None

    def line(self, line: Json, source: int) -> None:
        message = mapping(line.get("message"))
        text, reasoning, calls, results = content_of(message)
        agent = self._agent(line, text) if line.get("isSidechain") and self._has_main else None
        if host := string(line.get("parent_tool_use_id")):
            agent = self._agent_of_call.get(host) or "subagent"
        if agent == "warmup":
            return
        if _speaker(line) == "user":
            for result in results:
                if self._is_new("result", string(result.id), result.text) or self.awaits(result.id):
                    self.result(result.text, result.id, error=result.error)
            if agent is None and not any(map(line.get, _NOT_TYPED)):
                self._typed(text)
        elif line.get("isApiErrorMessage") or (line.get("error") and message.get("model") == "<synthetic>"):
            self.reply(text)
        else:
            reply = string(first(message, "id")) or f"line {source}"
            step = self._replies.get(reply) or self._replies.setdefault(reply, self.turn(source, agent))
            self._last_main = self._last_main if agent else step
            self.recorded = self.recorded or message.get("content") is not None
            self.say(step, text if self._is_new(reply, "text", text) else "")
            self.say(step, reasoning=reasoning if self._is_new(reply, "thought", reasoning) else "")
            for call in calls:
                if self._is_new(reply, "call", string(list(call))):
                    self.call(step, *call)
                    if prompt := string(dig(call.arguments, "prompt")):
                        kind = string(dig(call.arguments, "subagent_type"))
                        self._agent_of_prompt[prompt] = self._agent_of_call[string(call.id)] = kind

    def _is_new(self, *block: str) -> bool:
        is_new = block not in self._blocks
        self._blocks.add(block)
        return is_new

    def _agent(self, line: Json, text: str) -> str:
        """A sub-agent's chain begins with the prompt of the call that started it."""
        agent = self._agent_of_line.get(string(line.get("parentUuid"))) or self._agent_of_prompt.get(text)
        agent = agent or ("warmup" if text == "Warmup" else "subagent")
        self._agent_of_line[string(line.get("uuid")) or "none"] = agent
        return agent

    def _typed(self, text: str) -> None:
        if text.startswith(_LOCAL_OUTPUT):
            return
        if text.startswith("<command-"):
            parts = (between(text, f"<command-{tag}>", f"</command-{tag}>")[1] for tag in ("name", "args"))
            text = " ".join(part[0].strip() for part in parts if part).strip()
        if self._last_main and self.task:
            self.reply(text, self._last_main)
        else:
            self.user(text)


FORMAT = Format("claude-code", detect, read, split, is_log=True, companions=companions)
