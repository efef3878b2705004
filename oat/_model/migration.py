"""Reading the source out of a model of format 1 or 2. These structs describe released files, and never change."""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import NDArray

from oat._arrays import Ints, Reals, Vectors
from oat._data.held import Held, HeldRuns, Origin, decompressed
from oat._data.masking import MASK
from oat._data.runs import Run
from oat._model.source import Carried, KeyWeights, OldAdaptation, OldClassifier, Recipe, Source
from oat._precedents.library import content_key
from oat_embed import StaticEncoder

_SHIPPED_CUES = {
    "read_verbs": 54, "write_verbs": 83, "shell_tools": 9, "command_arguments": 4, "reading_programs": 41,
    "writing_programs": 18, "error_openings": 10, "crashes": 4, "setbacks": 19, "setback_hints": 19,
    "objections": 12, "bad_news": 27, "error_phrases": 22, "error_fields": 6, "unknown_outcomes": 6,
    "common_words": 18, "path_arguments": 2,
}  # fmt: skip
"""How many cues of each list came with format 2. A user's own follow them."""
_RIDGE = 0.05
"""What adapting added to each variance."""


class _Corpus(msgspec.Struct):
    left_out: int
    seed: int


class _Calibration(msgspec.Struct):
    hidden: tuple[Reals, Reals, Reals]
    ungraded: bool = False


class _Outcomes(msgspec.Struct):
    keys: Ints
    sums: Reals
    counts: Reals


class _LinearModel(msgspec.Struct):
    outcomes: _Outcomes
    weights: Vectors
    biases: Reals
    trust: tuple[float, float]

    def carried(self) -> KeyWeights:
        seen = self.outcomes
        return KeyWeights(seen.keys, seen.sums, seen.counts, self.weights, self.biases, self.trust)


class _Classifier(msgspec.Struct):
    facts: _LinearModel
    words: _LinearModel
    task_folds: dict[int, int]
    row_folds: dict[int, int]
    failures: int
    successes: int


class _Method(msgspec.Struct):
    type: str
    lessons: _Classifier | None = None


class _Records(msgspec.Struct):
    data: NDArray[np.uint8]
    sizes: Ints


class _Excerpt(msgspec.Struct, array_like=True):
    run: Run


class _Library(msgspec.Struct):
    shelf: tuple[str, str, str, msgspec.Raw, _Records]
    content_keys: Ints | None = None


class _Projection(msgspec.Struct):
    centre: Vectors
    matrix: Vectors
    gain: float


class _Spread(msgspec.Struct):
    lost: float
    variances: Vectors
    kinds: Ints


class _Tools(msgspec.Struct):
    defaults: dict[int, int] = {}


class _Features(msgspec.Struct):
    cues: dict[str, list[str]] = {}
    tools: _Tools = msgspec.field(default_factory=_Tools)


class OldText(msgspec.Struct):
    """It held each success cut and masked, with no system prompt and no tools."""

    encoder_name: str | None
    table: StaticEncoder | None
    projection: _Projection
    declared: dict[str, float]
    method: _Method
    library: _Library
    calibration: _Calibration
    home: _Spread
    corpus: _Corpus
    offsets: dict[str, float] | None = None
    features: _Features = msgspec.field(default_factory=_Features)

    def source(self) -> Source:
        successes = self._successes()
        cues = {name: more for name, cues in self.features.cues.items() if (more := cues[_SHIPPED_CUES[name] :])}
        recipe = Recipe(
            method=self.method.type,
            encoder=self.encoder_name,
            seed=self.corpus.seed,
            with_failures=self.method.lessons is not None,
            ungraded=self.calibration.ungraded,
            stakes=self.declared,
            cues=cues,
            hid_secrets=any(_has_masks(held.run) for held in successes),
        )
        carried = Carried(self._classifier(successes), self._adaptation(), self.features.tools.defaults)
        held = HeldRuns.of(successes)
        return Source(recipe=recipe, table=self.table, successes=held, left_out=self.corpus.left_out, carried=carried)

    def _successes(self) -> list[Held]:
        records, keys = self.library.shelf[4], self.library.content_keys
        successes = []
        for row, record in enumerate(np.split(records.data, records.sizes.cumsum()[:-1])):
            run = msgspec.msgpack.decode(decompressed(record.tobytes()), type=_Excerpt).run
            # The stored key is of the whole run, and so also of what was masked in it.
            key = content_key(run) if keys is None or _has_masks(run) else int(keys[row])
            successes.append(Held(run, key, Origin.TYPICAL if self.calibration.ungraded else Origin.FILE))
        return successes

    def _classifier(self, successes: list[Held]) -> OldClassifier | None:
        if not (old := self.method.lessons):
            return None
        run_folds = {successes[row].key: fold for row, fold in old.row_folds.items()}
        facts, words, spread = old.facts.carried(), old.words.carried(), float(self.calibration.hidden[0].std())
        return OldClassifier(facts, words, old.task_folds, run_folds, old.failures, old.successes, spread)

    def _adaptation(self) -> OldAdaptation | None:
        if not self.offsets:
            return None
        # The stored matrix was U W D times the gain: orthonormal axes, a symmetric whitening, and the axes' spreads.
        stretched = self.projection.matrix / np.sqrt(self.home.variances + _RIDGE) / self.projection.gain
        axes, stretches, _ = np.linalg.svd(stretched, full_matrices=False)
        spreads = (max(float(scores.std()), 1e-3) for scores in self.calibration.hidden)
        runs, steps, live = (self.offsets[name] / next(spreads) for name in ("runs", "steps", "live"))
        whitening = (axes * stretches @ axes.T).astype(np.float32)
        return OldAdaptation(self.projection.centre, whitening, self.home.lost, self.home.kinds, (runs, steps, live))


def _has_masks(run: Run) -> bool:
    return MASK.encode() in msgspec.json.encode(run)


class OldEpisodes(msgspec.Struct):
    """It held rounded states with no times, from which no good model can be fitted. So its detector is kept."""

    calibration: _Calibration
    corpus: _Corpus

    def source(self) -> Source:
        recipe = Recipe(method="episodes", seed=self.corpus.seed, ungraded=self.calibration.ungraded)
        return Source(recipe=recipe, left_out=self.corpus.left_out)
