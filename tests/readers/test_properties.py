"""Whatever they are given, readers give sound runs or a clear error."""

import copy
import json
import random
from contextlib import suppress

import msgspec
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from oat._data.readers import ReadOptions, StepBuilder, stream
from oat._data.readers.decoding import UNEXPECTED
from oat._data.readers.formats import built_in, candidates
from oat._data.readers.jsontext import plain
from oat._data.readers.notices import listening
from oat._data.runs import Run
from oat._errors import OatError
from tests.readers import test_coding_agents, test_data_sets, test_google
from tests.readers.traces import EVERY_FORMAT, answer, calls, only, said, save

quick = settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
SEEDS = [
    *(document for _, document in EVERY_FORMAT.values()),
    test_coding_agents.SESSION,
    test_coding_agents.STREAM,
    test_google.GEMINI_LOG,
    test_google.GEMINI_STREAM,
    test_google.ADK_EVENTS,
    test_coding_agents.swe_agent(),
    test_data_sets.who_and_when(1),
]


def places(value):
    """Every (container, key) in a value."""
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


WORDS = sorted(
    {w for seed in SEEDS for box, key in places(seed) for w in (key, box[key]) if isinstance(w, str) and len(w) < 40}
)
text = st.sampled_from(WORDS) | st.text(st.characters(), max_size=8) | st.just("\ud83d")
any_json = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(text, inner, max_size=5),
    max_leaves=15,
)


def assert_sound(source, **options):
    for item in stream(source, ReadOptions(**options)):
        encoded = msgspec.json.encode(item)
        if isinstance(item, Run):
            assert item.steps
            assert msgspec.json.decode(encoded, type=Run) == item
        else:
            assert UNEXPECTED not in item.error


@quick
@given(any_json, st.none() | st.sampled_from([known.name for known in built_in()]))
@example({}, "who-and-when")
@example({}, "agent-process-bench")
def test_any_json(tmp_path_factory, value, format):
    assert_sound(save(tmp_path_factory.getbasetemp() / "any.json", json.dumps(value)), format=format)


@settings(quick, max_examples=500)
@given(st.sampled_from(range(len(SEEDS))), st.lists(st.tuples(st.integers(0), any_json), min_size=1, max_size=4))
def test_any_value_anywhere_in_a_trace(seed, changes):
    document = copy.deepcopy(SEEDS[seed])
    for index, value in changes:
        spots = list(places(document))
        box, key = spots[index % len(spots)]
        box[key] = copy.deepcopy(value)
    assert_sound([document])
    assert_no_format_is_missed(plain(document if isinstance(document, list) else [document])[:2])


def assert_no_format_is_missed(records):
    for record in records:
        if isinstance(record, dict):
            assert [f for f in candidates(record) if f.detect(record)] == [f for f in built_in() if f.detect(record)]


def test_the_keys_of_a_format_find_all_that_it_detects():
    for seed in SEEDS:
        assert_no_format_is_missed(box[key] for box, key in places([plain(seed)]))


def near_chat_message(rng):
    """A message in OpenAI's or Anthropic's format, or one that differs from it by little."""
    call_id, body = rng.choice(["a", "b", "", None, 1]), rng.choice(["Hi.", "", None, "<tool_call>{}</tool_call>", 5])
    given = rng.choice(['{"n": 1}', "{'n': 1}", "", {}, {"n": 1}, "[1]"])
    call = {"id": call_id, "function": {"name": rng.choice("fg"), "arguments": given}}
    blocks = [
        {"type": rng.choice(["text", "output_text"]), "text": body},
        {"type": "tool_use", "id": call_id, "name": "f", "input": given},
        {"type": "tool_result", "tool_use_id": call_id, "content": body, "is_error": rng.choice([True, None])},
    ]
    message = rng.choice(
        [
            {
                "role": "assistant",
                "content": body,
                "tool_calls": rng.choice([[], [call], [call] * 2, [call, 1], call]),
            },
            {"role": "tool", "content": body, "tool_call_id": call_id},
            {"role": "user", "content": body},
            {"role": rng.choice(["assistant", "user"]), "content": rng.choices(blocks, k=2)},
        ]
    )
    key = rng.choice(["name", "refusal", "reasoning_content", "is_error", "function_call", "id", "parts", "role"])
    return message | ({key: rng.choice([None, "", [], "f", "user"])} if rng.random() < 0.3 else {})


def with_marked_blocks(message):
    """A field that means nothing keeps a block from being taken for one of Anthropic's usual ones."""
    blocks = message["content"]
    return message | {"content": [b | {"cache_control": None} for b in blocks]} if isinstance(blocks, list) else message


def test_shortcuts_for_usual_messages_change_nothing():
    rng = random.Random(0)
    for _ in range(600):
        quick, general = StepBuilder(), StepBuilder()
        for source in range(10):
            message = near_chat_message(rng)
            with listening(str), suppress(OatError):
                quick.take(message, source)
            with listening(str), suppress(OatError):
                general.take_any(with_marked_blocks(message) | {"index": None}, source)
        assert (quick.run(), quick.recorded) == (general.run(), general.recorded)


@quick
@given(
    st.sampled_from([b"", b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04", b"PAR1", b"\xff\xfe", b"[", b"{"]),
    st.binary(),
)
@example(b"\xff\xfe", b"")
def test_any_bytes(tmp_path_factory, start, rest):
    assert_sound(save(tmp_path_factory.getbasetemp() / "any.bin", start + rest))


@quick
@given(any_json.map(json.dumps) | st.text('ab10,;\t"\r\n \0').map("id,outcome\n".__add__))
def test_any_label_file(tmp_path_factory, content):
    path = save(tmp_path_factory.getbasetemp() / "any.csv", content)
    try:
        assert ReadOptions(labels=path).label_table.ids
    except OatError as error:
        assert str(error).startswith(str(path))


@quick
@given(st.lists(st.sampled_from("ab"), min_size=1, max_size=8), st.randoms())
def test_each_result_finds_its_call_however_ids_repeat(call_ids, rng):
    messages, expected = [], []
    for n, call_id in enumerate(call_ids):
        is_answered = rng.random() < 0.7
        messages += [said("Next.", (call_id, f"tool{n}", {})), answer(call_id, str(n))][: 1 + is_answered]
        expected.append((f"tool{n}", {}, str(n) if is_answered else None))
    assert calls(only(messages)) == expected
