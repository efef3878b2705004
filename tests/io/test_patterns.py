"""A user's pattern matches under RE2 exactly what it matches under Python."""

import pickle
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oat._io.masking import MASK, TextMasker
from oat._io.masking.patterns import Pattern

EMAIL = r"[\w.]+@\w+\.\w+"
LINEAR = [
    EMAIL,
    r"\b\d{2,3}\b",
    r"\Ba\B|\s+",
    r"(?i)k[^\W\d]+?s",
    r"(?a)\b\w+",
    r"^.|\S$",
    r"(?m)^a|.$",
    r"(?s)a.(?i:É)?|\n\Z",
    r"(a|ab)(1|b1@)?%?",
    r"(?x) [^a-z\n] {2} | [^\s\S]",
]
NOT_LINEAR = [r"(?<=@)\w+", r"(\w)\1", r"a*?", r"(?:a*)+b", r"a++b", r"a{1,2000}", r"(?m:a$)"]
# With the Kelvin sign, a long s, an Arabic digit, a no-break space and half of a surrogate pair.
TEXTS = st.text(st.sampled_from("aaab1@. \n_kKs%éÉ漢\u212a\u017f\u0663\xa0\x1c\0\ud800😀"), max_size=14)


@pytest.mark.parametrize("source", LINEAR + NOT_LINEAR)
def test_the_matches_are_pythons(source):
    pattern = pickle.loads(pickle.dumps(Pattern(source)))
    assert (pattern.linear is not None) == (source in LINEAR)

    @settings(max_examples=150 if pattern.linear else 10)
    @given(TEXTS)
    def same(text):
        assert list(pattern.spans(text)) == [match.span() for match in re.finditer(source, text) if match[0]]

    same()


def test_a_pattern_of_more_letters_than_there_are_bytes_still_matches():
    word = "".join(map(chr, range(0x4E00, 0x4E00 + 100)))
    assert TextMasker([word]).text(f"a {word} b") == f"a {MASK} b"


@pytest.mark.parametrize("letter", ["a", "é"])
def test_a_long_word_is_read_to_its_end(letter):
    """Python's own engine would take hours."""
    word = letter * 1_000_000
    assert TextMasker([EMAIL]).text(f"{word} zoë@müller.de") == f"{word} {MASK}"
