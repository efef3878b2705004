"""The text kernels against the tokenizers library and plain Python."""

import re
import string

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from oat_embed import StaticEncoder, Words, default_encoder

ALPHABET = string.printable.replace("\x0b", "").replace("\x0c", "") + "éÉüñçßøДжΩ中文한글—“”…€\u00a0\u200b\u0301😀"
NEARLY_ALIKE = [" " * place + "x" + " y" * (40 - place // 2) + " " * (1 - place % 2) for place in range(80)]


@pytest.fixture(scope="module")
def encoder():
    return default_encoder()


@pytest.fixture(scope="module")
def reference(encoder):
    """BERT's tokenizer on the same vocabulary. oat drops a word that cannot be spelled."""
    vocabulary = {token: number for number, token in enumerate([*encoder.vocabulary.split("\n"), "[UNK]"])}
    tokenizer = Tokenizer(models.WordPiece(vocabulary))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizers.BertNormalizer(), pre_tokenizers.BertPreTokenizer()

    def encode(text):
        pieces = [number for number in tokenizer.encode(text).ids if number != vocabulary["[UNK]"]]
        total = (encoder.table[pieces] * encoder.scales[pieces, None].astype(float)).sum(axis=0)
        return total / (np.linalg.norm(total) or 1)

    return lambda texts: [encode(text) for text in texts]


@settings(max_examples=300)
@given(texts=st.lists(st.text(ALPHABET, max_size=30), min_size=1, max_size=4))
def test_a_vector_is_the_unit_sum_of_the_tokenizers_librarys_pieces(encoder, reference, texts):
    np.testing.assert_allclose(encoder.encode(texts * 2), reference(texts) * 2, atol=1e-5)


def test_so_is_that_of_a_trace_and_it_is_the_same_in_any_batch(encoder, reference, simulated):
    texts = [message["content"] or "" for run in simulated.failures[:20] for message in run["messages"]]
    texts += ["a" * 100, "a" * 101, "unaffordably ##s #", "order\U0001f600s sent", *NEARLY_ALIKE]
    together = encoder.encode(texts)
    np.testing.assert_allclose(together, reference(texts), atol=1e-5)
    np.testing.assert_array_equal(together, [encoder.encode([text])[0] for text in texts])


def test_the_default_encoder_puts_like_meanings_together(encoder):
    cancel, revoke, weather, empty = encoder.encode(["cancel my purchase", "revoke the order", "sunny weather", ""])
    assert cancel @ revoke > cancel @ weather + 0.15
    assert np.linalg.norm(cancel) == pytest.approx(1, abs=1e-5)
    assert not empty.any()


def test_a_table_keeps_its_vectors_to_within_rounding():
    vectors = np.random.default_rng(0).standard_normal((3, 15), np.float32)
    encoded = StaticEncoder.from_vectors(["re", "##fund", "card"], vectors).encode(["Refund, card"])[0]
    np.testing.assert_allclose(encoded, vectors.sum(axis=0) / np.linalg.norm(vectors.sum(axis=0)), atol=0.01)


def fnv(word):
    state = 0xCBF29CE484222325
    for byte in word.encode():
        state = (state ^ byte) * 0x100000001B3 % 2**64
    return state - 2**64 * (state >= 2**63)


def slow_words(text):
    """Each word as it is written, and as it is hashed."""
    pattern = r"\\[nrt]|((?:\d{1,3}(?:,\d{3}(?!\d))+|\d+(?![a-zA-Z\d]))(?:\.\d[a-zA-Z\d]*)?|[a-zA-Z\d]+)"
    for word in filter(None, re.findall(pattern, text)):
        without_zeros = re.sub(r"\.\d+", lambda decimals: decimals[0].rstrip("0").rstrip("."), word)
        yield word, without_zeros.replace(",", "").lower()


@settings(max_examples=300)
@given(
    st.lists(
        st.lists(st.sampled_from([*"anXY019 _-:\n\\.,", ",000", ".50", "7.00"]), max_size=20).map("".join), max_size=4
    )
)
@example(NEARLY_ALIKE)
def test_words_are_the_fnv_hashes_of_stretches_of_letters_and_digits(texts):
    words = Words(texts * 2)
    expected = [list(slow_words(text)) for text in texts * 2]
    assert words.bounds.tolist() == np.cumsum([0, *map(len, expected)]).tolist()
    assert words.hashes.tolist() == [fnv(word) for own in expected for _, word in own]
    assert words.spellings() == [word for own in expected for word, _ in own]
    assert words.is_value.tolist() == [len(word) > 1 and not word.isalpha() for word in words.spellings()]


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
