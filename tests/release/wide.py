"""Read a format's `wide` folder: frozen models, runs, and the scores that the models gave them."""

import json
import tarfile
import tempfile
import zlib
from functools import cached_property
from pathlib import Path

import numpy as np

import oat
from tests.release.forging import opened, sealed

ALPHA = 0.25
TOLERANCE = 1e-4
"""Room for another processor's rounding."""
_RUNS_AT_ONCE = 10


class OwnEncoder:
    """An encoder of the user's own, which a model does not hold. A frozen model needs it to stay as it is."""

    def encode(self, texts):
        vectors = np.zeros((len(texts), 16), np.float32)
        for vector, text in zip(vectors, texts, strict=True):
            for word in text.split():
                vector[zlib.crc32(word.encode()) % 16] += 1
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def scores_in(row):
    return [row["score"], *row["steps"], *row["live"]]


def are_close(first, second):
    return len(first) == len(second) and np.allclose(first, second, rtol=TOLERANCE, atol=TOLERANCE)


def _is_as_frozen(diagnosis, row, model):
    steps = diagnosis.steps
    scores = [diagnosis.score, *(step.score for step in steps), *(step.live_score for step in steps)]
    if diagnosis.has_precedent != row["has_precedent"] or not are_close(scores, scores_in(row)):
        return False
    same_verdict = are_close([diagnosis.flagged, diagnosis.p_value], [row["flagged"], row["p_value"]])
    return same_verdict or _ties_with_a_success(diagnosis.score, model)


def _ties_with_a_success(score, model):
    """The last digit of such a score decides which side of the success it is on, and so its p-value."""
    scales = (group.runs for group in model._scorer.parts.calibration.by_precedents)
    return any(are_close([score], [held]) for scale in scales for held in scale.scores(scale.held_out))


class Wide:
    def __init__(self, version):
        self.version = version
        self.folder = Path(__file__).with_name(f"version-{version}") / "wide"
        self.model_names = sorted(path.name.partition(".")[0] for path in self.folder.glob("*.scores.jsonl"))
        self._runs = {}

    def __str__(self):
        return f"format {self.version}"

    @cached_property
    def _model_files(self):
        """By the model's name. The models lie in the folder, or in one archive."""
        if not (packed := self.folder / "models.tar.xz").exists():
            return {path.stem: path.read_bytes() for path in self.folder.glob("*.oat")}
        with tarfile.open(packed) as archive:
            return {Path(member.name).stem: archive.extractfile(member).read() for member in archive}

    @cached_property
    def scores(self):
        """By the model's name, and then by the run's id."""
        lines = {name: (self.folder / f"{name}.scores.jsonl").read_text().splitlines() for name in self.model_names}
        return {name: {row["id"]: row for row in map(json.loads, own)} for name, own in lines.items()}

    def runs(self, file_name):
        if file_name not in self._runs:
            self._runs[file_name] = list(oat.read(self.folder / f"{file_name}.jsonl"))
        return self._runs[file_name]

    def runs_scored_by(self, name):
        """The runs for terms come first, and the many for cues last."""
        files = [path.stem for path in self.folder.glob("*.jsonl") if path.suffixes == [".jsonl"]]
        return [run for file in sorted(files, reverse=True) for run in self.runs(file) if run.id in self.scores[name]]

    def stored_parts(self, name):
        return opened(self._model_files[name])[0]["parts"]

    def model(self, name, change=None):
        """`change` may alter the stored parts, which are plain JSON values, before the model is opened."""
        data = self._model_files[name]
        if change:
            header, tensors = opened(data)
            change(header["parts"])
            data = sealed(header, tensors)
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch, "model.oat")).write_bytes(data)
            return load(path, name)

    def without_terms(self, *terms):
        def lose(parts):
            for term in terms:
                parts["method"]["weights"][term] = [0, 0]
                parts["method"].get("known_weights", {}).pop(term, None)

        return self.model("default", lose)

    def changed_runs(self, model, name, runs):
        """The ids of the runs whose results are not the frozen ones of the model with this name."""
        diagnoses = model.score(list(runs), alpha=ALPHA)
        return [found.id for found in diagnoses if not _is_as_frozen(found, self.scores[name][found.id], model)]

    def notices(self, model, name, runs):
        """Whether any result is not the frozen one. One of the first few runs most often shows it."""
        starts = range(0, len(runs), _RUNS_AT_ONCE)
        return any(self.changed_runs(model, name, runs[start : start + _RUNS_AT_ONCE]) for start in starts)


def load(path, name):
    return oat.load(path, encoder=OwnEncoder() if name == "own-encoder" else None)


FORMAT_1, FORMAT_2 = FORMATS = Wide(1), Wide(2)
