"""A judge's verdicts as evidence, with similar reasons under one title."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from oat._data.diagnosis import Diagnosis, Evidence
from oat._data.masking import Masker
from oat._io.text import one_line

_SIGNAL = "judge"
_WORD = re.compile(r"\b[^\W\d]{3,}\b")
_VALUE = re.compile(r"[\w#$-]*\d(?:[\w-]|[.,:]\d)*")
_STEM = 6
_SAME_CAUSE = 0.25
"""The least mean cosine between the reasons of two groups that are joined."""
_MOST_WORDS = 2_000
_LONGEST_TITLE = 140


def add_verdicts(diagnoses: Sequence[Diagnosis], masker: Masker) -> None:
    """Each verdict becomes the first evidence of the step that the judge blamed, or else of the highest step."""
    judged = [(own, own.run.grade) for own in diagnoses if own.run.grade and own.run.grade.by == "judge"]
    # A title is shown for other runs too, where this run's secrets would not be looked for.
    hidden = (masker.run(own.run).grade for own, _ in judged if own.run.success is False)
    titles = iter(titles_of([grade.reason if grade else "" for grade in hidden]))
    for diagnosis, grade in judged:
        failed = diagnosis.run.success is False
        step = next((step for step in diagnosis.steps if failed and step.index == grade.step), diagnosis.suspect)
        reason = f"The judge {'failed' if failed else 'passed'} this run. {grade.reason}".strip()
        verdict = Evidence(_SIGNAL, next(titles) if failed else "Passed", reason, 0.0, specific=failed)
        step.evidence = [verdict, *(own for own in step.evidence or () if own.signal != "none" or not failed)]


def titles_of(reasons: Sequence[str]) -> list[str]:
    """Group the reasons by the TF-IDF of their words, and title each by the most central one of its group."""
    titles = [one_line(reason, _LONGEST_TITLE).rstrip(".") or "Failed, with no reason given" for reason in reasons]
    if len(reasons) < 2:
        return titles
    from scipy.cluster.hierarchy import fcluster, linkage  # It would slow every command's start.

    bags = [sorted({word if "_" in word else word[:_STEM] for word in _WORD.findall(own.lower())}) for own in reasons]
    counts = dict(Counter(word for bag in bags for word in bag).most_common(_MOST_WORDS))
    rarity = np.log((len(bags) + 3) / np.array(list(counts.values())))
    vectors = np.array([np.isin(list(counts), bag) for bag in bags]) * rarity
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    alike = np.minimum(vectors @ vectors.T, 1)
    groups = fcluster(linkage(1 - alike[np.triu_indices(len(bags), 1)], "average"), 1 - _SAME_CAUSE, "distance")
    centrality = (alike * (groups[:, None] == groups)).sum(axis=1)
    central = (titles[np.where(groups == group, centrality, -1).argmax()] for group in groups)
    # One run's ids and figures would be untrue of the others.
    return [_VALUE.sub("…", title) for title in central]
