import random
import re

import pytest

from oat._features.cues import shipped_cues
from oat._features.phrases import Phrases, quick_test

PATTERNS = ["is (?:sent|ok)", "All Set", r"no(?=\W*$)", "schön", "(?<!not )it"]
PIECES = [
    "is sent",
    "IS OK",
    "\u0130t",
    "\u0131\u017f ok",
    "all set",
    "SCHÖN",
    "No",
    "NOT ",
    "it",
    " ",
    " ",
    ".",
    "\u0130",
]


def test_phrases_are_found_where_a_search_that_ignores_case_finds_them():
    phrases, obvious = Phrases(PATTERNS), re.compile(rf"\b(?:{'|'.join(PATTERNS)})\b", re.IGNORECASE)
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices(PIECES, k=5))
        found, expected = phrases.search(text), obvious.search(text)
        assert (found and found.span()) == (expected and expected.span()), text


@pytest.mark.parametrize(
    "expression",
    [
        r"a\sb",
        r"a$",
        r"^b",
        r"a{,2}b",
        "aé?b",
        r"a\w",
        r"\bb\b",
        r"(a)\1",
        r"a(?=b|\))",
        r"(?<![(a])b(?!(?:a|(b)))",
        "[(?=]",
    ],
)
def test_the_quick_test_passes_every_text_with_a_match(expression):
    passes, rng = quick_test([expression]), random.Random(0)
    texts = ["".join(rng.choices("aabb ()=\n\v\x1cé\ud800", k=rng.randrange(4))) for _ in range(2000)]
    matching = [text for text in texts if re.search(expression, text)]
    assert matching
    assert all(map(passes, matching))


@pytest.mark.parametrize("name", ["refusals", "claims", "objections", "error_phrases", "error_openings", "crashes"])
def test_the_quick_test_rules_texts_out_for_the_shipped_cues(name):
    assert not quick_test(getattr(shipped_cues(), name))("zzz")


def test_a_stored_recipe_may_have_a_list_that_is_gone():
    assert shipped_cues().with_more({"setback_hints": ["pena"], "setbacks": ["pena"]}).setback.search("Una pena")
