"""How this folder was made: models, runs and scores that together use every term, cue and stored field of format 2.

From the root of the first release to write that format: `python -m tests.release.version-2.wide.make EMPTY_FOLDER`.
What it wrote here is frozen.
"""

import gzip
import json
import re
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import numpy as np

import oat
from oat_embed import StaticEncoder
from tests.release.wide import ALPHA, OwnEncoder

from . import runs
from .runs import format_1


def small_encoder(material):
    """Random vectors for the words in use keep the models small."""
    words = re.findall("[a-z]+", json.dumps(material).lower())
    tokens = sorted({*words, *"0123456789", *(f"##{digit}" for digit in range(10))})
    return StaticEncoder.from_vectors(tokens, np.random.default_rng(0).standard_normal((len(tokens), 16), np.float32))


def fitted_models(term_runs, cue_file):
    successes, later = runs.successes(), runs.later_successes()
    encoder = small_encoder([successes, later, term_runs])
    models = {
        "default": oat.fit(successes, encoder=encoder),
        "taught": oat.fit(successes + runs.failures(), encoder=encoder, with_failures=True),
        "own-cues": oat.fit(successes, encoder=encoder, cues=cue_file, stakes=runs.STAKES),
        # Each success up to the fifth brings a CDE, which is most of a model's size.
        "own-encoder": oat.fit(successes[12:15], encoder=OwnEncoder()),
        "paper": oat.fit(successes[2:4], encoder=encoder, method="paper"),
    }
    for name in "default", "taught", "paper":
        models[f"{name}-extended"] = models[name].extend(later)
        models[f"{name}-adapted"] = models[name].adapt(term_runs)
    # Search is approximate only beyond many thousands of successes, which would not make a small file.
    with mock.patch("oat._precedents.search.MOST_EXACT", 10):
        models["approximate"] = models["default"].extend(later)
    return models


def main(folder):
    groups = {"terms": runs.term_runs(), "rules": runs.rule_runs(), "cues": runs.cue_runs()}
    groups["own-cues"] = runs.own_cue_runs()
    for name, rows in groups.items():
        format_1.write_lines(folder / f"{name}.jsonl", rows)
    (folder / "own-cues.json").write_text(json.dumps(runs.OWN_CUES, indent=2, ensure_ascii=False) + "\n", "utf-8")
    models = fitted_models(groups["terms"], folder / "own-cues.json")
    also_scored = {"default": groups["rules"] + groups["cues"], "own-cues": groups["own-cues"]}
    # The models share most of their bytes, so one archive takes little more room than two of them.
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(folder / "models.tar.xz", "w:xz") as archive:
        for name, model in models.items():
            model.save(path := Path(scratch, f"{name}.oat"))
            member = tarfile.TarInfo(path.name)
            member.size = path.stat().st_size
            with path.open("rb") as content:
                archive.addfile(member, content)
            stored = oat.load(path, encoder=OwnEncoder() if name == "own-encoder" else None)
            diagnoses = stored.score(groups["terms"] + also_scored.get(name, []), alpha=ALPHA)
            format_1.write_lines(folder / f"{name}.scores.jsonl", map(format_1.score_row, diagnoses))
        report = models["default"].report(groups["terms"], alpha=ALPHA)
        report.save(folder / "patterns.json")
        report.save(page := Path(scratch, "report.html"))
        (folder / "report.html.gz").write_bytes(gzip.compress(page.read_bytes(), mtime=0))


if __name__ == "__main__":
    warnings.simplefilter("ignore", oat.OatWarning)
    main(Path(sys.argv[1]))
