"""A conversation gives the same steps whatever format and container it comes in."""

import gzip
import json

import msgspec
import pytest
import zstandard

from tests.readers import traces
from tests.readers.traces import EVERY_FORMAT, EXPECTED, found, lines, only, save, scored

each_format = pytest.mark.parametrize("name", EVERY_FORMAT)


def as_lines(document):
    return lines(document if isinstance(document, list) else [document])


@each_format
def test_in_memory(name):
    expected_format, document = EVERY_FORMAT[name]
    runs, errors, tally = found(document)
    assert ([scored(run) for run in runs], errors) == ([EXPECTED], [])
    assert tally.formats == {expected_format: 1}
    assert b"ANSWER KEY" not in msgspec.json.encode(runs)


SAVED = {
    "indented": lambda document: json.dumps(document, indent=2).encode(),
    "one line": lambda document: json.dumps(document).encode(),
    "lines": lambda document: as_lines(document).encode(),
    "gzip": lambda document: gzip.compress(as_lines(document).encode()),
    "zstd frames": lambda document: b"".join(map(zstandard.compress, as_lines(document).encode().partition(b":"))),
    "byte-order mark": lambda document: json.dumps(document, ensure_ascii=False).encode("utf-8-sig"),
    "UTF-16": lambda document: as_lines(document).encode("utf-16"),
    "UTF-16 with no mark": lambda document: json.dumps(document, ensure_ascii=False).encode("utf-16-be"),
    "Windows code page": lambda document: json.dumps(document, ensure_ascii=False).encode("cp1252"),
    "CRLF and blank lines": lambda document: ("\n" + as_lines(document)).replace("\n", "\r\n \r\n").encode(),
    "encoded twice": lambda document: json.dumps(json.dumps(document)).encode(),
}


@each_format
def test_however_it_is_saved(name, tmp_path):
    for way, encode in SAVED.items():
        assert scored(only(save(tmp_path / "trace", encode(EVERY_FORMAT[name][1])))) == EXPECTED, way


@each_format
def test_converting_loses_nothing(name, tmp_path):
    run = only(EVERY_FORMAT[name][1])
    assert only(save(tmp_path / "converted.jsonl", msgspec.json.encode(run))) == run


@each_format
def test_naming_the_format_gives_the_same(name):
    detected, document = EVERY_FORMAT[name]
    assert scored(only(document, format="api-log" if name == "request log" else detected)) == EXPECTED


@pytest.mark.parametrize("encode", [lambda v: v, json.dumps, lambda v: json.dumps(json.dumps(v))])
def test_payload_as_object_as_text_or_encoded_twice(encode):
    assert scored(only(traces.langfuse(encode))) == EXPECTED
    assert scored(only(traces.flat_spans(traces.genai(encode)))) == EXPECTED
    messages = traces.openai()
    for call in (call for message in messages for call in message.get("tool_calls", [])):
        call["function"]["arguments"] = encode(json.loads(call["function"]["arguments"]))
    assert scored(only({"messages": encode(messages)})) == EXPECTED


def test_result_as_object_or_as_text():
    messages = traces.openai()
    messages[3]["content"] = json.loads(messages[3]["content"])
    assert scored(only(messages)) == EXPECTED


def test_roles_in_another_case():
    assert scored(only([m | {"role": f" {m['role'].upper()}"} for m in traces.openai()])) == EXPECTED


def test_null_for_every_unused_key():
    unused = dict.fromkeys(["name", "tool_calls", "function_call", "tool_call_id", "refusal", "type", "reasoning"])
    record = {"messages": [unused | message for message in traces.openai()], "tools": None, "metadata": None}
    assert scored(only(record)) == EXPECTED
