"""One pass of a gate over one batch. Every run is scored, and only the candidates are explained."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from oat._apps.alarms import require_alarms
from oat._apps.judge.excerpt import SUSPECTS, excerpt_of, text_size
from oat._apps.judge.options import GateOptions, suspects_in
from oat._apps.judge.results import Pick
from oat._data.diagnosis import Diagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._io.spool import Spool
from oat._model.drift import Drift
from oat._model.scorer import Scorer


class Selector:
    def __init__(self, scorer: Scorer, options: GateOptions, masker: Masker) -> None:
        if options.alpha is not None:
            require_alarms(scorer, options.alpha)
        self.scorer, self._options, self.masker = scorer, options, masker
        self.drift = Drift()
        self._scored = self._flagged = self._trace_chars = self._packet_chars = 0
        self._kept: Counter[str] = Counter()
        self._taken: Counter[str] = Counter()
        self._capped: Counter[str] = Counter()
        self._unscored: list[Skipped] = []
        # By place in the spool.
        self._scores: dict[int, float] = {}
        """Those of the runs that may be suspects."""
        self._random_keys: dict[int, float] = {}
        """Those of the runs that may be sampled."""

    def picks(self, items: Iterable[Run | Skipped]) -> Iterator[Pick]:
        with Spool(Run) as spool:
            for result in self.scorer.stream(items, self._options.flag_alpha, False):
                self._note(result, spool)
            quota = self._options.quota(self._scored)
            yield from self._suspects(spool, suspects_in(quota) if self._options.varied else quota)
            sample = list(self._random_keys)
            if self._options.varied:
                sample = sorted(sample, key=self._random_keys.__getitem__)[: quota - self._kept["suspect"]]
            for diagnosis in self._explained(sample, spool):
                yield self._pick(diagnosis, "sample")
        for skipped in self._unscored:
            yield Pick(id=skipped.id, why="unscored", error=self.masker.text(skipped.error))

    def summary(self) -> dict[str, Any]:
        """Give the counts, which are complete once `picks` has ended."""
        suspects, sampled, unscored = self._kept["suspect"], self._kept["sample"], len(self._unscored)
        return {
            "model": self.scorer.fingerprint,
            "runs": self._scored + unscored,
            "flagged": self._flagged,
            "kept": suspects + sampled + unscored,
            "suspects": suspects,
            "sampled": sampled,
            "unscored": unscored,
            "rest": self._scored - suspects,
            "patterns": dict(self._taken.most_common()),
            "capped": dict(self._capped.most_common()),
            "trace_chars": self._trace_chars,
            "packet_chars": self._packet_chars,
            "text_saved": 1 - self._packet_chars / self._trace_chars if self._trace_chars else 0.0,
            "drift": self.drift.median if self._scored else None,
            "drifted": self.drift.far,
        }

    def _note(self, result: Diagnosis | Skipped, spool: Spool[Run]) -> None:
        if isinstance(result, Skipped):
            self._unscored.append(result)
            return
        self._scored += 1
        self._flagged += result.flagged
        self._trace_chars += text_size(result.run)
        self.drift.add(result)
        options, place = self._options, len(spool)
        if result.flagged or options.alpha is None:
            self._scores[place] = result.score
        share = 1.0 if options.varied else options.sample
        if share and (key := options.random_key(result.run)) < share:
            self._random_keys[place] = key
        if place in self._scores or place in self._random_keys:
            spool.add(result.run)

    def _suspects(self, spool: Spool[Run], quota: int) -> Iterator[Pick]:
        """Take the worst runs. One that is over its pattern's cap gives its place to the next."""
        ranked, cap = sorted(self._scores, key=self._scores.__getitem__, reverse=True), self._options.per_pattern
        ranked = ranked if cap else ranked[:quota]
        for place, diagnosis in zip(ranked, self._explained(ranked, spool), strict=True):
            if self._kept["suspect"] == quota:
                return
            if pattern := self._pattern(diagnosis):
                if self._taken[pattern] == cap:
                    self._capped[pattern] += 1
                    continue
                self._taken[pattern] += 1
            self._random_keys.pop(place, None)
            yield self._pick(diagnosis, "suspect")

    def _explained(self, places: list[int], spool: Spool[Run]) -> Iterator[Diagnosis]:
        runs = map(spool.__getitem__, places)
        results = self.scorer.stream(runs, self._options.flag_alpha, explain=True, explain_top=SUSPECTS)
        return (result for result in results if isinstance(result, Diagnosis))

    def _pattern(self, diagnosis: Diagnosis) -> str | None:
        evidence = diagnosis.suspect.evidence
        return self.masker.text(evidence[0].pattern) if evidence else None

    def _pick(self, diagnosis: Diagnosis, why: Literal["suspect", "sample"]) -> Pick:
        text, steps = excerpt_of(masked_diagnosis(diagnosis, self.masker), self._options.packet_chars)
        self._kept[why] += 1
        self._packet_chars += len(text)
        pattern = self._pattern(diagnosis)
        return Pick(id=diagnosis.id, why=why, diagnosis=diagnosis, pattern=pattern, packet=text, packet_steps=steps)
