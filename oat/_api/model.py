"""`fit`, `load` and the model."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from oat._apps.alarms import require_alarms
from oat._apps.evaluation import Evaluation, evaluate
from oat._apps.judge import Gate
from oat._apps.judge.options import DEFAULT_EXCERPT_CHARS, GateOptions
from oat._apps.monitor import Monitor
from oat._apps.report import Report, build_report, diagnosis_html
from oat._checks.rules.reading import RuleSource, read_rules
from oat._checks.rules.rule import Rule
from oat._checks.rules.vocabulary import Vocabulary
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.readers import Source, stream, stream_runs
from oat._data.runs import Skipped
from oat._errors import OatWarning
from oat._features.space import AnyEncoder
from oat._model import storage
from oat._model.describing import describe
from oat._model.drift import Drift
from oat._model.fitting import FitOptions, adapted, extended, fit_scorer, read_cues
from oat._model.rules import fitted_with_rules, known_runs, suggested_rules, with_rules
from oat._model.scorer import DEFAULT_ALPHA, Scorer

# A notebook asks the diagnosis itself for its HTML, and the data layer must not import the report.
Diagnosis._repr_html_ = diagnosis_html  # type: ignore[attr-defined]


class Model:
    """What an agent's successes look like. Make one with `fit` or `load`. It never changes; threads may share it.

    A `source` is a path, a folder, a glob, a run in memory, or many of those: whatever `read` takes. To choose a
    format or give labels, pass what `read` returns. `rules` is a TOML file or a list of dicts, and adds to the
    model's own.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer
        self._last_ruled: tuple[list[Rule], Scorer] = [], scorer

    def __repr__(self) -> str:
        return f"<oat.Model {self.fingerprint}, {self._scorer.successes} successes>"

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model does. Each result carries it."""
        return self._scorer.fingerprint

    def info(self) -> dict[str, Any]:
        """What `oat info --json` prints."""
        return describe(self._scorer)

    def suggest_rules(self) -> str:
        """The rules that the successes keep, as the text of a TOML file to edit."""
        return suggested_rules(self._scorer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file. An existing one is replaced only once the new one is whole."""
        storage.save(self._scorer, path)

    def score(
        self, source: Source, *, alpha: float = DEFAULT_ALPHA, explain: bool = False, rules: RuleSource | None = None
    ) -> list[Diagnosis]:
        """Diagnose each run, in order. About `alpha` of good runs are flagged. Bad input gives an OatWarning."""
        return list(self._watched(self._ruled(rules).stream(stream_runs(source), alpha, explain), alpha))

    def stream(
        self, source: Source, *, alpha: float = DEFAULT_ALPHA, explain: bool = False, rules: RuleSource | None = None
    ) -> Iterator[Diagnosis | Skipped]:
        """As `score`, but lazily and in bounded memory, and with a `Skipped` in the place of each bad item."""
        return self._watched(self._ruled(rules).stream(stream(source), alpha, explain), alpha)

    def adapt(self, source: Source) -> Model:
        """A model for the runs of another agent, which has no successes of its own. Its alpha promises nothing."""
        return Model(adapted(self._scorer, stream_runs(source)))

    def extend(
        self,
        source: Source,
        *,
        assume_success: bool = False,
        with_failures: bool = False,
        rules: RuleSource | None = None,
        masks: Iterable[str] = (),
        mask_secrets: bool = True,
    ) -> Model:
        """A model fitted again on its own runs and these. Failures are added if it has any, or `with_failures`."""
        masker = Masker(masks, defaults=mask_secrets)
        options = FitOptions(assume_success=assume_success, with_failures=with_failures, masker=masker)
        file = read_rules(rules)
        items = Vocabulary(file).noting(stream_runs(source), known_runs(self._scorer))
        return Model(fitted_with_rules(extended(self._scorer, items, options), file))

    def gate(
        self,
        *,
        alpha: float | None = None,
        budget: float | None = None,
        limit: int | None = None,
        per_pattern: int | None = None,
        sample: float = 0.0,
        seed: int = 0,
        packet_chars: int = DEFAULT_EXCERPT_CHARS,
        masks: Iterable[str] = (),
        mask_secrets: bool = True,
    ) -> Gate:
        """Choose the runs that are worth a judge's call.

        Give at most one of `alpha` (runs with a p-value up to it), `budget` (the worst share of a batch, rounded up)
        and `limit` (the worst so many). With none, a batch has a budget of 0.2 and a single run an alpha of 0.1.
        `per_pattern` caps the runs taken for one kind of failure, and `sample` adds that share of the rest at random.
        Excerpts have at most `packet_chars` characters. They hide likely secrets unless `mask_secrets` is false, and
        whatever matches the regular expressions in `masks` or those that the model was fitted with.
        """
        options = GateOptions(alpha, budget, limit, per_pattern, sample, seed, packet_chars)
        return Gate(self._scorer, options, Masker(masks, defaults=mask_secrets).plus(self._scorer.masks))

    def monitor(
        self,
        *,
        alpha: float = DEFAULT_ALPHA,
        task_id: str | int | None = None,
        tools: Iterable[object] = (),
        rules: RuleSource | None = None,
    ) -> Monitor:
        """Follow one run as it happens. About `alpha` of good runs ever raise the alarm."""
        scorer = self._ruled(rules)
        require_alarms(scorer, alpha)
        if scorer.reads_episodes:
            from oat._apps.monitor.episodes import EpisodeMonitor

            return EpisodeMonitor(scorer, alpha, task_id, Masker(scorer.masks))
        return Monitor(scorer, alpha, task_id, tools)

    def report(
        self,
        source: Source,
        *,
        alpha: float = DEFAULT_ALPHA,
        title: str = "oat report",
        baseline: str | os.PathLike[str] | None = None,
        ignore: str | os.PathLike[str] | Iterable[str] = (),
        detail_runs: int = 1000,
        rules: RuleSource | None = None,
        masks: Iterable[str] = (),
        mask_secrets: bool = True,
    ) -> Report:
        """Group the flagged steps into patterns, for one HTML page.

        `baseline` is an earlier report, and `ignore` is pattern ids, or a file of them.
        """
        return build_report(
            self._ruled(rules),
            stream(source),
            alpha=alpha,
            title=title,
            baseline=baseline,
            ignore=ignore,
            detail_runs=detail_runs,
            masks=masks,
            mask_secrets=mask_secrets,
        )

    def evaluate(self, source: Source, *, alpha: float = DEFAULT_ALPHA) -> Evaluation:
        """Measure the model on graded runs that it was not fitted on, beside rules that need no model."""
        evaluation = evaluate(self._scorer, stream_runs(source), alpha=alpha)
        for warning in evaluation.warnings:
            warnings.warn(warning, OatWarning, stacklevel=2)
        return evaluation

    def score_dataset(
        self,
        dataset: Any,
        *,
        alpha: float = DEFAULT_ALPHA,
        explain: bool = False,
        actors: int | None = None,
        rules: RuleSource | None = None,
    ) -> Any:
        """From a Ray data set of runs to a data set of results. Needs the extra `ray`."""
        from oat._apps.bulk.ray import score_dataset

        return score_dataset(self._ruled(rules), dataset, alpha=alpha, explain=explain, actors=actors)

    def _ruled(self, rules: RuleSource | None) -> Scorer:
        """The latest is kept, since a program asks for a new monitor with the same rules for every run."""
        file, (last, scorer) = read_rules(rules), self._last_ruled
        if file.rules != last:
            self._last_ruled = file.rules, (scorer := with_rules(self._scorer, file))
        return scorer

    def _watched(self, results: Iterable[Any], alpha: float) -> Iterator[Any]:
        for caveat in self._scorer.caveats(alpha):
            warnings.warn(caveat, OatWarning, stacklevel=3)
        drift = Drift()
        for result in results:
            if isinstance(result, Diagnosis):
                drift.add(result)
            yield result
        for warning in drift.warnings():
            warnings.warn(warning, OatWarning, stacklevel=3)


def fit(
    source: Source,
    *,
    assume_success: bool = False,
    with_failures: bool = False,
    encoder: str | AnyEncoder | None = None,
    method: str = "default",
    seed: int = 0,
    stakes: Mapping[str, float] | None = None,
    cues: str | os.PathLike[str] | Mapping[str, Sequence[str]] | None = None,
    rules: RuleSource | None = None,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> Model:
    """Learn from the runs of `source` that succeeded. `assume_success` also takes those with no outcome.

    `encoder` is a sentence-transformers model's name or folder, or any object with `encode(texts)`. `stakes` says of
    a tool whether it only reads (0) or changes something (1), where its name misleads. The model holds its
    runs, with likely secrets and matches of the regular expressions in `masks` hidden, and remembers `masks`.

    `with_failures` also learns from the runs that failed. `cues` is a JSON file or a mapping with more verbs and
    phrases to look for, such as those of another language. `rules` is a TOML file or a list of dicts: the model
    remembers them, and flags any run that breaks one.
    """
    options = FitOptions(
        assume_success=assume_success,
        with_failures=with_failures,
        cues=None if cues is None else read_cues(cues),
        encoder=encoder,
        method=method,
        seed=seed,
        stakes=stakes or {},
        masker=Masker(masks, defaults=mask_secrets),
    )
    file = read_rules(rules)
    return Model(fitted_with_rules(fit_scorer(Vocabulary(file).noting(stream_runs(source)), options), file))


def load(path: str | os.PathLike[str], *, encoder: AnyEncoder | None = None) -> Model:
    """Open a model file. One that was fitted with an encoder of your own needs that encoder again.

    A model from another version of oat is fitted again from the runs that it holds, and the result is cached.
    """
    return Model(storage.load(path, encoder))
