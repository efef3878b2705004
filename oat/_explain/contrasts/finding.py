"""From tested traits to a few sentences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from oat._arrays import Flags
from oat._data.masking import Masker
from oat._explain.contrasts.sample import Sample
from oat._explain.contrasts.significance import FEWEST_TASKS, significance
from oat._explain.contrasts.strata import Stratum, strata_of
from oat._explain.contrasts.traits import Trait, Traits

_FALSE_ALARMS = 0.03
"""The highest chance that runs with shuffled outcomes show any contrast."""
_MOST_CONTRASTS = 8
_PLAIN_RATIO = 1.5
"""If the shares over all runs differ by less, a sentence counts only the tasks in which the trait occurs."""
_LEAST_RATIO = 1.2
_OVERLAP, _OVERLAP_FOR_ONE_TOOL = 0.7, 0.35
"""The correlation, within strata, from which two contrasts count as one."""
_NEARLY_AS_STRONG = 0.9


class Contrast(msgspec.Struct, kw_only=True, frozen=True):
    """A fact that holds of failures far more often than of successes of the same or similar tasks."""

    sentence: str
    """Such as "18 of 22 failures never call `get_policy`; 15 of 18 successes do"."""
    failures_with: int
    """How many failures the fact holds of. In the example, the fact is that a run never makes the call."""
    failures: int
    successes_with: int
    successes: int
    p_value: float
    """Corrected for the number of facts that were tried."""
    run_ids: list[str] = []
    """Failures that the fact holds of, the best examples first."""
    success_ids: list[str] = []
    """Successes that it holds of."""
    other_ids: list[str] = []
    """The rest of the runs that the sentence counts."""


class _Finding(NamedTuple):
    trait: Trait
    is_lacked: bool
    strength: float
    p_value: float
    holds: Flags
    """For each run: it has the trait or, where that is the finding, lacks it."""
    counted: Flags
    """The runs that the sentence speaks of."""
    excess: np.ndarray
    """`holds`, less its mean in the run's stratum."""


def find_contrasts(
    sample: Sample, masker: Masker, nouns: tuple[str, str] = ("failures", "successes")
) -> list[Contrast]:
    """What the cases do more or less often than the controls, the strongest first. `nouns` are their names."""
    cases, controls = sample.side(True), sample.side(False)
    runs = cases + controls
    if not cases or not controls or len(runs) < 2 * FEWEST_TASKS:
        return []
    is_case = np.arange(len(runs)) < len(cases)
    if not (strata := strata_of(runs, is_case)):
        return []
    contrasts = []
    for finding in _distinct(_findings(Traits.of(runs), is_case, strata)):
        counts = _counts(finding.holds, finding.counted, is_case)
        having = [runs[number] for number in np.flatnonzero(finding.holds != finding.is_lacked)]
        claim = _claim(finding.trait.phrase(masker, having, finding.is_lacked), finding.is_lacked, counts, nouns)
        examples = np.flatnonzero(finding.holds & finding.counted & is_case)
        examples = examples[np.argsort(-finding.excess[examples], kind="stable")]
        contrasts.append(
            Contrast(
                sentence=_scope(finding.counted, strata, sample.is_whole) + claim,
                failures_with=counts.cases_with,
                failures=counts.cases,
                successes_with=counts.controls_with,
                successes=counts.controls,
                p_value=finding.p_value,
                run_ids=[runs[number].id for number in examples],
                success_ids=[runs[number].id for number in np.flatnonzero(finding.holds & finding.counted & ~is_case)],
                other_ids=[runs[number].id for number in np.flatnonzero(~finding.holds & finding.counted)],
            )
        )
    return contrasts


class _Counts(NamedTuple):
    cases_with: int
    cases: int
    controls_with: int
    controls: int

    def differ_by(self, ratio: float) -> bool:
        return self.cases_with > 0 and self.cases_with * self.controls >= ratio * self.controls_with * self.cases


def _counts(holds: Flags, counted: Flags, is_case: Flags) -> _Counts:
    cases, controls = counted & is_case, counted & ~is_case
    return _Counts(*(int(chosen.sum()) for chosen in (cases & holds, cases, controls & holds, controls)))


def _findings(traits: Traits, is_case: Flags, strata: Sequence[Stratum]) -> list[_Finding]:
    can_be_missed = np.array([trait.can_be_missed for trait in traits.names], np.bool_)
    statistics, p_values = significance(traits.held, is_case, strata, can_be_missed)
    stratum = np.full(len(is_case), len(strata))
    for number, members in enumerate(strata):
        stratum[members.runs] = number
    is_compared, findings = stratum < len(strata), []
    for column in np.flatnonzero(p_values <= _FALSE_ALARMS).tolist():
        has: Flags = traits.held[:, [column]].toarray()[:, 0] > 0
        is_lacked = bool(statistics[column] < 0)
        holds, counted = has != is_lacked, np.ones(len(is_case), np.bool_)
        if not _counts(holds, counted, is_case).differ_by(_PLAIN_RATIO):
            counted = is_compared & np.isin(stratum, stratum[has])
        if _counts(holds, counted, is_case).differ_by(_LEAST_RATIO):
            excess = (holds - np.bincount(stratum, holds)[stratum] / np.bincount(stratum)[stratum]) * is_compared
            strength, p_value = abs(statistics[column]), float(p_values[column])
            findings.append(_Finding(traits.names[column], is_lacked, strength, p_value, holds, counted, excess))
    return findings


def _distinct(findings: list[_Finding]) -> list[_Finding]:
    """Of findings about much the same runs, keep the strongest, or a simpler one that is nearly as strong."""
    remaining = sorted(findings, key=lambda finding: (-finding.strength, finding.trait))
    chosen: list[_Finding] = []
    while remaining and len(chosen) < _MOST_CONTRASTS:
        strongest = remaining[0]
        rivals = [other for other in remaining if other.strength >= _NEARLY_AS_STRONG * strongest.strength]
        best = min((other for other in rivals if _overlap(strongest, other)), key=lambda other: other.trait.act)
        chosen.append(best)
        remaining = [other for other in remaining if not (_overlap(strongest, other) or _overlap(best, other))]
    return chosen


def _overlap(one: _Finding, other: _Finding) -> bool:
    correlation = one.excess @ other.excess / np.sqrt((one.excess @ one.excess) * (other.excess @ other.excess))
    return bool(correlation >= (_OVERLAP_FOR_ONE_TOOL if one.trait.tool == other.trait.tool else _OVERLAP))


def _claim(phrase: str, is_lacked: bool, counts: _Counts, nouns: tuple[str, str]) -> str:
    controls_doing = counts.controls - counts.controls_with if is_lacked else counts.controls_with
    of_cases = f"{counts.cases_with:,} of {counts.cases:,} {nouns[0]} {phrase}"
    return f"{of_cases}; {controls_doing:,} of {counts.controls:,} {nouns[1]} {'does' if controls_doing == 1 else 'do'}"


def _scope(counted: Flags, strata: Sequence[Stratum], is_whole: bool) -> str:
    if counted.all():
        return "" if is_whole else "In a sample of the runs, "
    concerned = [stratum for stratum in strata if counted[stratum.units[0][0]]]
    groups = "tasks" if all(stratum.is_one_task for stratum in concerned) else "groups of similar tasks"
    return f"In {'' if is_whole else 'a sample of '}{len(concerned):,} {groups} where this comes up, "
