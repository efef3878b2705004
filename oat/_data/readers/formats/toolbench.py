"""ToolBench's answer files. Abandoned branches of the search tree are left out."""

from __future__ import annotations

from oat._data.readers.format import Format, Origin
from oat._data.readers.formats.chat import read_messages
from oat._data.readers.outcomes import verdict
from oat._data.readers.values import Json, items, mapping, objects, present
from oat._data.runs import Run


def read(record: Json, origin: Origin) -> Run:
    answer = mapping(record.get("answer_generation"))
    # Each conversation continues the one before.
    conversations = items(answer.get("train_messages")) or [[]]
    return read_messages({}, items(conversations[-1])).run(
        tools=objects(answer.get("function")),
        success=verdict(record.get("win"), None, "win"),
        metadata=present(answer, "finish_type"),
    )


FORMAT = Format("toolbench", lambda record: "answer_generation" in record, read)
