"""The text kernels against the tokenizers library and plain Python."""

import itertools
import re
import string

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from oat_embed import StaticEncoder, Words, default_encoder

ALPHABET = string.printable.replace("\x0b", "").replace("\x0c", "") + "éÉüñçßøДжΩ中文한글—“”…€\u00a0\u200b\u0301😀"


@pytest.fixture(scope="module")
def encoder():
    return default_encoder()


@pytest.fixture(scope="module")
def reference(encoder):
    """BERT's tokenizer on the same vocabulary. oat drops a word that cannot be spelled."""
    vocabulary = {token: number for number, token in enumerate([*encoder.vocabulary.split("\n"), "[UNK]"])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()
    return lambda text: [number for number in tokenizer.encode(text).ids if number != vocabulary["[UNK]"]]


def tokens_of(encoder, texts):
    pieces, bounds = encoder.tokenize(texts)
    return [pieces[start:end].tolist() for start, end in itertools.pairwise(bounds)]


@settings(max_examples=300)
@given(texts=st.lists(st.text(ALPHABET, max_size=30), max_size=4))
def test_wordpiece_equals_the_tokenizers_library_on_random_text(encoder, reference, texts):
    assert tokens_of(encoder, texts) == [reference(text) for text in texts]


def test_wordpiece_equals_the_tokenizers_library_on_traces(encoder, reference, simulated):
    texts = [message["content"] or "" for run in simulated.failures for message in run["messages"]]
    texts += ["a" * 100, "a" * 101, "unaffordably ##s #"]
    assert tokens_of(encoder, texts) == [reference(text) for text in texts]


def test_the_default_encoder_puts_like_meanings_together(encoder):
    cancel, revoke, weather, empty = encoder.encode(["cancel my purchase", "revoke the order", "sunny weather", ""])
    assert cancel @ revoke > cancel @ weather + 0.15
    assert np.linalg.norm(cancel) == pytest.approx(1, abs=1e-5)
    assert not empty.any()


def test_a_table_keeps_its_vectors_to_within_rounding():
    vectors = np.random.default_rng(0).standard_normal((3, 16), np.float32)
    encoded = StaticEncoder.from_vectors(["re", "##fund", "card"], vectors).encode(["Refund, card"])[0]
    np.testing.assert_allclose(encoded, vectors.sum(axis=0) / np.linalg.norm(vectors.sum(axis=0)), atol=0.01)


def fnv(word):
    state = 0xCBF29CE484222325
    for byte in word.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return state - 2**64 * (state >= 2**63)


@given(st.lists(st.text("abXY019 _-:\n", max_size=30), max_size=4))
def test_words_are_the_fnv_hashes_of_stretches_of_letters_and_digits(texts):
    words = Words(texts)
    for number, text in enumerate(texts):
        expected = re.findall("[a-z0-9]+", text.lower())
        assert words.hashes[words.of(number)].tolist() == [fnv(word) for word in expected]
        assert words.is_value[words.of(number)].tolist() == [len(word) > 1 and not word.isalpha() for word in expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$1,234.50", ["1234.5"]),
        ("12.00", ["12"]),
        ("100.", ["100"]),
        ("1,23", ["1", "23"]),
        ("1234,567", ["1234", "567"]),
        ("1.50kg", ["1.5kg"]),
        ("CAFÉ", ["cafe"]),
        (r"one\ntwo", ["one", "two"]),
    ],
)
def test_the_spelling_of_a_word_does_not_count(text, expected):
    assert Words([text]).hashes.tolist() == [fnv(word) for word in expected]
