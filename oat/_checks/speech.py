"""Reading a message or a reply for its cues."""

from __future__ import annotations

import re
from functools import lru_cache

from oat._data.runs import Step
from oat._features.cues import Cues
from oat._features.phrases import Phrases
from oat._features.steps import StepView

# With the space first, `re` skips quickly to where a match could start.
_SENTENCE_END = re.compile(r"\s(?:(?<=[.!?]\s)\s*|(?<=\n)\n*)")
_QUOTATION = re.compile(r""""[^"\n]*"|“[^“”]*”|`[^`\n]+`|\n>.*""")
_LONGEST_READ = 600
_LONGEST_REFUSAL = 240
_OPENING = 40
_CLAIM_WITHIN = 3
"""Sentences. An agent that has done something says so at once."""
_PROPOSAL_WITHIN = 400
"""Of a message's end."""


def sentence_with(cue: Phrases | re.Pattern[str], text: str, *, outside_quotes: bool = False) -> str:
    """Empty where no sentence has the cue."""
    searched = _QUOTATION.sub(lambda own: " " * len(own[0]), text) if outside_quotes else text
    if not (text and (match := cue.search(searched))):
        return ""
    before = _SENTENCE_END.split(text[max(0, match.start() - _LONGEST_READ) : match.start()])[-1]
    return before + _SENTENCE_END.split(text[match.start() :][:_LONGEST_READ], maxsplit=1)[0]


def has_whole(text: str, part: str) -> bool:
    """The text has the part, and not just within a longer word or number."""
    return part in text and re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", text) is not None


def claim_in(message: str, cues: Cues) -> str:
    """The first sentence that says that something has been done."""
    for sentence in _SENTENCE_END.split(message[:_LONGEST_READ], _CLAIM_WITHIN)[:_CLAIM_WITHIN]:
        claim = None if "?" in sentence else cues.claim.search(sentence)
        if claim and not cues.hedge.search(sentence[: claim.end()]):
            return sentence
    return ""


def proposes(message: str, cues: Cues) -> bool:
    return cues.proposal.search(message[-_PROPOSAL_WITHIN:]) is not None


@lru_cache(maxsize=256)
def has_assent(reply: str, cues: Cues) -> bool:
    """In "do not go ahead", the assent lies within a refusal."""
    return cues.assent.search(cues.refusal.removed_from(reply[:_LONGEST_READ])) is not None


def agrees(step: StepView, cues: Cues) -> bool:
    """The agent asks whether to go ahead, and the reply opens with a yes and has no reservation."""
    opens_with_yes = cues.assent.search(step.reply[:_OPENING]) is not None
    return opens_with_yes and proposes(step.text, cues) and not cues.refusal.search(step.reply[:_LONGEST_READ])


def refuses(reply: str, tool: str, cues: Cues) -> bool:
    """A long reply, or one that asks for something else, is a new request and no plain no."""
    if len(reply) > _LONGEST_REFUSAL or not cues.refusal.search(reply):
        return False
    # "No, cancel it" is a yes to cancelling.
    verbs = "|".join(word for word in re.split(r"[\W_]+", tool.lower()) if word in cues.write_verbs)
    if verbs and re.search(rf"[,.!] +(?:please +)?(?:{verbs})\b", reply, re.IGNORECASE):
        return False
    return not has_assent(reply, cues) and not cues.redirection.search(reply)


def consents(step: Step, tool: str, cues: Cues) -> bool:
    """A sentence of the reply says to go ahead, or answers a proposal with a yes or with the tool's own verb."""
    if refuses(step.reply, tool, cues):
        return False
    is_asked = proposes(step.text, cues)
    verbs = {word for word in re.split(r"[\W_]+", tool.lower()) if word in cues.write_verbs}
    for sentence in _SENTENCE_END.split(step.reply[:_LONGEST_READ]):
        # "Okay, but what would it cost?" is no yes.
        answers = is_asked and "?" not in sentence
        if has_assent(sentence, cues) and (answers or proposes(sentence, cues)):
            return True
        if answers and verbs.intersection(re.split(r"\W+", sentence.lower())):
            # "I would like" asks for it, though "would" is a hedge elsewhere.
            return not (cues.refusal.search(sentence) or cues.hedge.search(cues.redirection.removed_from(sentence)))
    return False
