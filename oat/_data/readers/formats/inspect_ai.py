"""Inspect's logs. One sample in one epoch is a run; its target and its graders' calls are left out."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from oat._data.readers.format import Format, Origin
from oat._data.readers.formats.chat import read_messages
from oat._data.readers.messages import role_of
from oat._data.readers.outcomes import is_rating, number, verdict
from oat._data.readers.spans.assembly import assemble
from oat._data.readers.spans.span import Span
from oat._data.readers.values import Json, dig, first, identifier, items, mapping, objects, present, string
from oat._data.runs import Run
from oat._errors import OatError

# Correct, incorrect, partial, no answer.
_LETTERS = {"C": 1.0, "I": 0.0, "P": 0.5, "N": 0.0}


def detect(record: Json) -> bool:
    is_log = "eval" in record and ("plan" in record or "samples" in record)
    return is_log or ("epoch" in record and "target" in record and "messages" in record)


def split(record: Json, origin: Origin) -> Iterator[Json]:
    for sample in [record] if "epoch" in record else objects(record.get("samples")):
        name = identifier(sample.get("id"))
        run_id = name and f"{name}_epoch_{string(sample.get('epoch'))}"
        # Inspect leaves a sample that was invalidated out of its results.
        voided = {"scores": None, "score": None} if sample.get("invalidation") else {}
        yield {**sample, **voided, "id": run_id, "sample_id": name, "eval": record.get("eval")}


def read(sample: Json, origin: Origin) -> Run:
    attachments = mapping(sample.get("attachments") or dig(sample, "transcript", "content"))
    messages = _resolved(objects(sample.get("messages")), attachments)
    # Assistant messages in the sample's input are examples.
    messages = [{"role": "remove"} if m.get("source") == "input" and role_of(m) == "assistant" else m for m in messages]
    run = read_messages({}, messages).run(sample["id"])
    events = _Events(sample, attachments)
    spans, run.tools = events.spans, events.tools
    # Sub-agents' work and compacted turns are only in the events.
    if sum(span.kind == "model" for span in spans) > len(run.steps):
        run = assemble(spans, origin, sample["id"], {})
    task = identifier(dig(sample, "eval", "task"))
    run.task_id = f"{task}/{sample['sample_id']}" if task and sample["sample_id"] else sample["sample_id"]
    grades_by_name = _grades(sample)
    scores = {name: _numeric(grade) for name, grade in grades_by_name.items()}
    run.metadata |= present(mapping(sample.get("eval")), "model") | present(sample, "epoch")
    run.metadata |= {"scores": scores} if scores else {}
    if sample.get("invalidation"):
        run.metadata["invalidated"] = True
        origin.note_ungraded("the sample was invalidated, so its scores are not used")
    if len(scores) > 1 and (rated := [name for name, score in scores.items() if is_rating(number(score) or 0)]):
        origin.rating = f"`{rated[0]}` is a rating, and one of several scores. Give --outcome and its --threshold."
        return run
    # Inspect counts a sample that errored, if it was still scored. Partly right is not right.
    passes = {origin.grade(scores[name], name, is_reward=grade == "P") for name, grade in grades_by_name.items()}
    run.success = next(iter(passes)) if len(passes) == 1 else None
    if len(passes) > 1:
        origin.note_ungraded("the scores disagree, so the outcome is unknown: name one with --outcome")
    return run


def _grades(sample: Json) -> Json:
    grades: Json = {}
    for scorer, score in (mapping(sample.get("scores")) or present(sample, "score")).items():
        value = dig(score, "value")
        grades |= {f"{scorer}.{key}": v for key, v in value.items()} if isinstance(value, dict) else {scorer: value}
    return grades


def _numeric(grade: object) -> object:
    score = _LETTERS.get(string(grade), number(grade))
    with suppress(OatError):
        if score is None and (passed := verdict(grade, None, "")) is not None:
            return float(passed)
    return grade if score is None else score


def _resolved(value: Any, attachments: Json) -> Any:
    if isinstance(value, str):
        is_reference = value.startswith(("attachment://", "tc://"))
        return attachments.get(value.partition("://")[2], value) if is_reference else value
    if isinstance(value, dict):
        return {key: _resolved(inner, attachments) for key, inner in value.items()}
    return [_resolved(inner, attachments) for inner in value] if isinstance(value, list) else value


class _Events:
    """A sample's model and tool events as spans, in the order of the log."""

    def __init__(self, sample: Json, attachments: Json) -> None:
        self.spans: list[Span] = []
        self.tools: list[Json] = []
        self._attachments = attachments
        self._pool = _resolved(
            objects(dig(sample, "events_data", "messages") or sample.get("message_pool")), attachments
        )
        self._grading: set[str | None] = set()
        self._add(objects(sample.get("events") or dig(sample, "transcript", "events")), None)

    def _add(self, events: list[Json], agent: str | None) -> None:
        for source, event in enumerate(events):
            kind, is_grader = event.get("event"), event.get("type") in ("scorer", "scorers")
            parent = identifier(first(event, "parent_id") if kind == "span_begin" else event.get("span_id"))
            span = Span(source=source, id=f"event {len(self.spans)}", parent=parent, agent=agent)
            if kind == "step" and is_grader:
                # In old logs, grading is all that follows.
                return
            if kind == "span_begin":
                span.id = identifier(event.get("id"))
                span.agent = identifier(event.get("name")) if event.get("type") == "agent" else agent
                if span.id and (is_grader or parent in self._grading):
                    self._grading.add(span.id)
            elif parent in self._grading:
                continue
            elif kind == "model" and not event.get("error"):
                self._model(span, event)
            elif kind == "tool":
                span.kind, span.name, span.call_id = "tool", string(event.get("function")), event.get("id")
                span.given, span.returned = _resolved(
                    [event.get("arguments"), first(event, "result")], self._attachments
                )
                span.error = string(dig(event, "error", "message")) if event.get("error") else None
            self.spans.append(span)
            self._add(objects(event.get("events")), identifier(first(event, "function", "name")))

    def _model(self, span: Span, event: Json) -> None:
        span.outputs = objects([choice.get("message") for choice in objects(dig(event, "output", "choices"))[:1]])
        span.outputs = _resolved(span.outputs, self._attachments)
        span.kind = "model" if span.outputs else "other"
        span.inputs = _resolved(objects(event.get("input")), self._attachments)
        for bounds in items(event.get("input_refs")):
            if len(items(bounds)) == 2 and all(isinstance(bound, int) for bound in bounds):
                span.inputs += self._pool[bounds[0] : bounds[1]][: len(self._pool) - len(span.inputs)]
        span.tools = self.tools = self.tools or _resolved(objects(event.get("tools")), self._attachments)


FORMAT = Format("inspect", detect, read, split)
