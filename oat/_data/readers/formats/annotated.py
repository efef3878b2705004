"""Data sets whose steps were labelled: Who&When and AgentProcessBench."""

from __future__ import annotations

from oat._data.readers.builder import StepBuilder
from oat._data.readers.format import Format, Origin
from oat._data.readers.formats import chat
from oat._data.readers.jsontext import unwrapped
from oat._data.readers.labels import step_numbers, steps_holding
from oat._data.readers.outcomes import number, verdict
from oat._data.readers.values import Json, first, identifier, items, mapping, objects, present, string, word
from oat._data.runs import Run
from oat._errors import OatError

# Every other speaker is an agent, whatever its role says.
_NOT_AGENTS = ("human", "computer_terminal")


def read_who_and_when(record: Json, origin: Origin) -> Run:
    history = objects(unwrapped(record.get("history")))
    speakers = [string(first(entry, "name", "role")).split(" (")[0] for entry in history]
    builder = StepBuilder()
    if not speakers or word(speakers[0]) != "human":
        builder.user(string(record.get("question")))
    builder.extend(
        {
            "role": "user" if word(speaker) in _NOT_AGENTS else "assistant",
            "name": speaker,
            "content": entry.get("content"),
        }
        for speaker, entry in zip(speakers, history, strict=True)
    )
    run = builder.run(record.get("id"), record.get("question_ID"), metadata=present(record, "level"))
    run.success = verdict(first(record, "is_correct", "is_corrected"), None, "is_correct")
    if labelled := step_numbers(record.get("mistake_step")):
        _label(run, labelled, len(history))
        run.success = bool(run.success)
    return run


def read_process_bench(record: Json, origin: Origin) -> Run:
    run = chat.read(record, origin)
    # Each of the benchmark's files counts its queries from 0.
    task = "/".join(filter(None, map(identifier, (record.get("data_source"), record.get("query_index")))))
    run.task_id = run.task_id or task or None
    run.success = {1.0: True, -1.0: False}.get(number(record.get("final_label")) or 0)
    run.metadata = run.metadata | present(record, "query_index", "sample_index")
    wrong = [index for index, label in mapping(unwrapped(record.get("step_labels"))).items() if number(label) == -1]
    if wrong and not run.success:
        _label(run, sorted(step_numbers(wrong) or []), len(items(chat.messages_in(record))))
    return run


def _label(run: Run, messages: list[int], count: int) -> None:
    if max(messages) >= count:
        raise OatError(f"message {max(messages)} is labelled wrong, but there are only {count}. Count them from 0.")
    run.error_steps = steps_holding(run, messages)


WHO_AND_WHEN = Format(
    "who-and-when", lambda r: "history" in r and ("mistake_step" in r or "question_ID" in r), read_who_and_when
)
PROCESS_BENCH = Format("agent-process-bench", lambda r: "step_labels" in r and "messages" in r, read_process_bench)
