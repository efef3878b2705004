"""One pass of a gate over one batch. Every run is scored, and only the candidates are explained."""

from __future__ import annotations

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal

from oat._apps.alarms import require_alarms
from oat._apps.judge.excerpt import SUSPECTS, excerpt_of, text_size
from oat._apps.judge.options import GateOptions, suspects_in
from oat._apps.judge.results import Pick
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.runs import Run, Skipped
from oat._io.spool import Spool
from oat._model.drift import Drift

if TYPE_CHECKING:
    from oat._model.scorer import Scorer

_EXPLAINED_AT_ONCE = 32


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
        self._scores, self._lots = array("d"), array("d")
        self._candidates: list[int] = []
        self._drawn: dict[int, None] = {}

    def picks(self, items: Iterable[Run | Skipped]) -> Iterator[Pick]:
        with Spool(Run) as spool:
            for result in self.scorer.stream(items, self._options.flag_alpha, False):
                self._note(result, spool)
            yield from self._suspects(spool)
            drawn = iter(self._drawn)
            if self._options.varied:
                wanted = self._options.quota(self._scored) - self._kept["suspect"]
                drawn = iter(heapq.nsmallest(wanted, drawn, key=self._lots.__getitem__))
            while places := list(islice(drawn, _EXPLAINED_AT_ONCE)):
                for diagnosis in self._explained(places, spool):
                    yield self._pick(diagnosis, "sample")
        for skipped in self._unscored:
            yield Pick(id=skipped.id, why="unscored", error=self.masker.text(skipped.error))

    def summary(self) -> dict[str, Any]:
        """Whole once `picks` has ended."""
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
        is_candidate = result.flagged or self._options.alpha is None
        if not is_candidate and not self._options.sample:
            return
        place = len(spool)
        if is_candidate:
            self._candidates.append(place)
        if self._options.varied:
            self._lots.append(self._options.random_key(result.run))
        if self._options.varied or self._options.draws(result.run):
            self._drawn[place] = None
        elif not is_candidate:
            return
        spool.add(result.run)
        self._scores.append(result.score)

    def _suspects(self, spool: Spool[Run]) -> Iterator[Pick]:
        """A run that is over its pattern's cap gives its place to the next."""
        ranked = iter(sorted(self._candidates, key=lambda place: -self._scores[place]))
        quota, cap = self._options.quota(self._scored), self._options.per_pattern
        quota = suspects_in(quota) if self._options.varied else quota
        while self._kept["suspect"] < quota and (places := list(islice(ranked, self._next_batch(quota)))):
            for place, diagnosis in zip(places, self._explained(places, spool), strict=True):
                if self._kept["suspect"] == quota:
                    return
                if pattern := self._pattern(diagnosis):
                    if self._taken[pattern] == cap:
                        self._capped[pattern] += 1
                        continue
                    self._taken[pattern] += 1
                self._drawn.pop(place, None)
                yield self._pick(diagnosis, "suspect")

    def _next_batch(self, quota: int) -> int:
        return _EXPLAINED_AT_ONCE if self._capped else min(_EXPLAINED_AT_ONCE, quota - self._kept["suspect"])

    def _explained(self, places: Sequence[int], spool: Spool[Run]) -> list[Diagnosis]:
        runs = [spool[place] for place in places]
        return self.scorer.diagnose(runs, self._options.flag_alpha, explain=True, explain_top=SUSPECTS)

    def _pattern(self, diagnosis: Diagnosis) -> str | None:
        evidence = diagnosis.suspect.evidence
        return self.masker.text(evidence[0].pattern) if evidence else None

    def _pick(self, diagnosis: Diagnosis, why: Literal["suspect", "sample"]) -> Pick:
        text, steps = excerpt_of(self.masker.diagnosis(diagnosis), self._options.packet_chars)
        self._kept[why] += 1
        self._packet_chars += len(text)
        pattern = self._pattern(diagnosis)
        return Pick(id=diagnosis.id, why=why, diagnosis=diagnosis, pattern=pattern, packet=text, packet_steps=steps)
