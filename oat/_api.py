"""The library's front door: `fit`, `load` and the model."""

from __future__ import annotations

import logging
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from oat._apps import compare as comparing
from oat._apps import diagnose as diagnosing
from oat._apps import groups
from oat._apps import serve as serving
from oat._apps.evaluation import Evaluation, evaluate
from oat._apps.groups import Ranking
from oat._apps.prefilter import Gate, Monitor
from oat._apps.prefilter.rules import DEFAULT_PACKET_CHARS
from oat._apps.report import Contrast, Report, build_report, diagnosis_html
from oat._apps.serve.settings import Settings
from oat._data.diagnosis import Diagnosis
from oat._data.masking import Masker
from oat._data.readers import Source, stream, stream_runs
from oat._data.runs import Skipped
from oat._errors import OatError, OatWarning
from oat._features.space import AnyEncoder
from oat._io.files import replacing
from oat._model import storage
from oat._model.describing import describe
from oat._model.drift import Drift
from oat._model.fitting import FitOptions, adapted, extended, fit_scorer, read_cues
from oat._model.scorer import DEFAULT_ALPHA, Scorer

# A notebook asks the diagnosis itself for its HTML, and the data layer must not import the report.
Diagnosis._repr_html_ = diagnosis_html  # type: ignore[attr-defined]


class Model:
    """What an agent's successes look like. Make one with `fit` or `load`. It never changes; threads may share it.

    A `source` is a path, a folder, a glob, a run in memory, or many of those: whatever `read` takes. To choose a
    format or give labels, pass what `read` returns.
    """

    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def __repr__(self) -> str:
        return f"<oat.Model {self.fingerprint}, {self._scorer.successes} successes>"

    @property
    def fingerprint(self) -> str:
        """Changes whenever the model does. Each result carries it."""
        return self._scorer.fingerprint

    def info(self) -> dict[str, Any]:
        """What `oat info --json` prints."""
        return describe(self._scorer)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file. An existing one is replaced only once the new one is whole."""
        storage.save(self._scorer, path)

    def score(self, source: Source, *, alpha: float = DEFAULT_ALPHA, explain: bool = False) -> list[Diagnosis]:
        """Diagnose each run, in order. About `alpha` of good runs are flagged. Bad input gives an OatWarning."""
        return list(self._watched(self._scorer.stream(stream_runs(source), alpha, explain), alpha))

    def stream(
        self, source: Source, *, alpha: float = DEFAULT_ALPHA, explain: bool = False
    ) -> Iterator[Diagnosis | Skipped]:
        """As `score`, but lazily and in bounded memory, and with a `Skipped` in the place of each bad item."""
        return self._watched(self._scorer.stream(stream(source), alpha, explain), alpha)

    def adapt(self, source: Source) -> Model:
        """A model for the runs of another agent, which has no successes of its own. Its alpha promises nothing."""
        return Model(adapted(self._scorer, stream_runs(source)))

    def extend(
        self, source: Source, *, assume_success: bool = False, masks: Iterable[str] = (), mask_secrets: bool = True
    ) -> Model:
        """A model that also has these successes as precedent. Nothing is trained again."""
        options = FitOptions(assume_success=assume_success, masker=Masker(masks, defaults=mask_secrets))
        return Model(extended(self._scorer, stream_runs(source), options))

    def gate(
        self,
        *,
        alpha: float | None = None,
        budget: float | None = None,
        limit: int | None = None,
        per_pattern: int | None = None,
        sample: float = 0.0,
        seed: int = 0,
        packet_chars: int = DEFAULT_PACKET_CHARS,
        masks: Iterable[str] = (),
        mask_secrets: bool = True,
    ) -> Gate:
        """Choose the runs worth a judge: those under `alpha`, the worst share (`budget`) or number (`limit`)."""
        return Gate(
            self._scorer,
            alpha=alpha,
            budget=budget,
            limit=limit,
            per_pattern=per_pattern,
            sample=sample,
            seed=seed,
            packet_chars=packet_chars,
            masks=masks,
            mask_secrets=mask_secrets,
        )

    def monitor(
        self, *, alpha: float = DEFAULT_ALPHA, task_id: str | int | None = None, tools: Iterable[object] = ()
    ) -> Monitor:
        """Follow one run as it happens. About `alpha` of good runs ever raise the alarm."""
        if self._scorer.reads_episodes:
            from oat._apps.prefilter.episode_monitor import EpisodeMonitor

            for caveat in self._scorer.caveats(alpha):
                warnings.warn(caveat, OatWarning, stacklevel=2)
            return EpisodeMonitor(self._scorer, alpha, task_id)
        return Monitor(self._scorer, alpha=alpha, task_id=task_id, tools=tools)

    def report(
        self,
        source: Source,
        *,
        alpha: float = DEFAULT_ALPHA,
        title: str = "oat report",
        baseline: str | os.PathLike[str] | None = None,
        ignore: str | os.PathLike[str] | Iterable[str] = (),
        detail_runs: int = 1000,
        masks: Iterable[str] = (),
        mask_secrets: bool = True,
    ) -> Report:
        """Group the flagged steps into patterns, for one HTML page.

        `baseline` is an earlier report, and `ignore` is pattern ids, or a file of them.
        """
        return build_report(
            self._scorer,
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
        self, dataset: Any, *, alpha: float = DEFAULT_ALPHA, explain: bool = False, actors: int | None = None
    ) -> Any:
        """From a Ray data set of runs to a data set of results. Needs the extra `ray`."""
        from oat._apps.bulk.ray import score_dataset

        return score_dataset(self._scorer, dataset, alpha=alpha, explain=explain, actors=actors)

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


class Findings:
    """What `diagnose` found. The diagnoses hold the traces' text unmasked; all else is masked."""

    def __init__(self, found: diagnosing.Diagnosed, masks: list[str], mask_secrets: bool) -> None:
        self._found, self._masks, self._mask_secrets = found, masks, mask_secrets
        self.diagnoses: list[Diagnosis] = found.diagnoses
        """One for each run that could be read, explained, and in input order."""
        self.model: Model | None = Model(found.scorer) if found.scorer else None
        """For runs that come later. None where there was too little to fit on."""
        self.caveats: list[str] = found.caveats

    def __repr__(self) -> str:
        return f"<oat.Findings: {self._found}>"

    @cached_property
    def report(self) -> Report:
        """The patterns, and the page that shows them."""
        return self._found.report(self._masks, self._mask_secrets, as_page=True, explain_arguments=("MODEL", "RUNS"))

    @property
    def contrasts(self) -> list[Contrast]:
        """What the failures share or lack beside the successes. Each has a `sentence`."""
        return self.report._summary.contrasts

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report (.html), the patterns (.json) or the scores (.jsonl, .csv, .parquet)."""
        if not diagnosing.is_for_scores(path):
            self.report.save(path)
            return
        with replacing(path) as stream:
            self._found.write_scores(stream, Path(path), Masker(self._masks, defaults=self._mask_secrets))


def diagnose(
    source: Source, *, alpha: float = DEFAULT_ALPHA, seed: int = 0, masks: Iterable[str] = (), mask_secrets: bool = True
) -> Findings:
    """Find what went wrong in some runs, with outcomes or without. It fits its own model, and scores no run by itself.

    With too few successes, runs of one task vote and the most typical runs stand in for successes. The results are
    then not calibrated, and an OatWarning says so.
    """
    patterns = [masks] if isinstance(masks, str) else list(masks)
    options = FitOptions(seed=seed, masker=Masker(patterns, defaults=mask_secrets))
    found = diagnosing.diagnose(stream_runs(source), alpha, options)
    for caveat in found.caveats:
        warnings.warn(caveat, OatWarning, stacklevel=2)
    return Findings(found, patterns, mask_secrets)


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
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> Model:
    """Learn from the runs of `source` that succeeded. `assume_success` also takes those with no outcome.

    `encoder` is a sentence-transformers model's name or folder, or any object with `encode(texts)`. `stakes` says of
    a tool whether it only reads (0) or changes something (1), where its name misleads. The model keeps excerpts of
    the runs, with likely secrets and matches of the regular expressions in `masks` hidden.

    `with_failures` also learns from the runs that failed. `cues` is a JSON file or a mapping with more verbs and
    phrases to look for, such as those of another language.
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
    return Model(fit_scorer(stream_runs(source), options))


def load(path: str | os.PathLike[str], *, encoder: AnyEncoder | None = None) -> Model:
    """Open a model file. One that was fitted with an encoder of your own needs that encoder again."""
    return Model(storage.load(path, encoder))


def rank(
    source: Source,
    model: Model | None = None,
    *,
    rewards: Iterable[float] | None = None,
    alpha: float = DEFAULT_ALPHA,
    explain: bool = False,
) -> Ranking:
    """Compare the runs of one task with one another: which is best, and how much each step is to thank or to blame.

    A `model` adds what it knows of the agent. `rewards` has a number for each run, where higher is better; without
    it, outcomes serve where there are any, and scores where there are none. A run that cannot be read is an error.
    """
    if model is not None and not isinstance(model, Model):
        raise OatError(f"the model is a {type(model).__name__}. Give what oat.fit or oat.load returns, or None.")
    return groups.rank(stream(source), model._scorer if model else None, rewards, alpha, explain)


def compare(
    before: Source,
    after: Source,
    *,
    model: Model | str | os.PathLike[str] | None = None,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> comparing.ComparisonResult:
    """Tell whether an agent got worse: by outcomes where both sides have them, and otherwise by scores.

    Runs are paired by task. Scores come from `model`, or else from one that is fitted on some of `before`.
    """
    if model is not None and not isinstance(model, Model):
        model = load(model)
    masker = Masker(masks, defaults=mask_secrets)
    return comparing.compare(stream_runs(before), stream_runs(after), model._scorer if model else None, masker)


def serve(
    model: Model | str | os.PathLike[str],
    *,
    host: str = Settings.host,
    port: int = Settings.port,
    output: str | os.PathLike[str] | None = None,
    annotate: str | None = None,
    alpha: float = DEFAULT_ALPHA,
    explain: bool = False,
    task_id: str | None = None,
    store: str | os.PathLike[str] | None = None,
    settle: float = Settings.settle,
    conversation_wait: float = Settings.conversation_wait,
    unfinished_after: float = Settings.unfinished_after,
    max_request_mb: float = Settings.max_request_mb,
    max_store_mb: float = Settings.max_store_mb,
    masks: Iterable[str] = (),
    mask_secrets: bool = True,
) -> None:
    """Receive OpenTelemetry spans and score each trace when it ends, until SIGTERM or Ctrl-C. Needs the extra `serve`.

    The arguments are the options of `oat serve`. A model given as a path is loaded again when its file changes.
    Messages go to the logger `oat`.
    """
    settings = Settings(
        host=host,
        port=port,
        output=None if output is None else Path(output),
        store=None if store is None else Path(store),
        annotate=annotate,
        alpha=alpha,
        explain=explain,
        task_id=task_id,
        masker=Masker(masks, defaults=mask_secrets),
        settle=settle,
        conversation_wait=conversation_wait,
        unfinished_after=unfinished_after,
        max_request_mb=max_request_mb,
        max_store_mb=max_store_mb,
    )
    logger = logging.getLogger("oat")
    serving.serve(model._scorer if isinstance(model, Model) else Path(model), settings, logger.info, logger.warning)
