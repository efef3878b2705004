"""A diagnosis in a notebook: plain HTML with no script, in the colours of the notebook's own theme."""

from __future__ import annotations

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from oat._apps.report.shown import line
from oat._data.diagnosis import Diagnosis
from oat._data.masked_diagnosis import masked_diagnosis
from oat._data.masking import Masker
from oat._data.runs import Step
from oat._explain.phrases import call_text
from oat._explain.rows import with_rows_as_text

if TYPE_CHECKING:
    from jinja2 import Template

_MOST_STEPS = 40


def diagnosis_html(diagnosis: Diagnosis) -> str:
    """Likely secrets and the model's masks are hidden, as notebooks are saved with their output."""
    masked = with_rows_as_text(masked_diagnosis(diagnosis, Masker(diagnosis.masks)))
    suspect, comparison = masked.suspect, masked.comparison
    highest = sorted(masked.steps, key=lambda step: (not step.flagged, -step.score))[:_MOST_STEPS]
    compared = comparison.rows if comparison and comparison.same_task else []
    return _template().render(
        diagnosis=masked,
        suspect=suspect,
        steps=sorted(highest, key=lambda step: step.index),
        top=max(suspect.score, 4.0),
        differences={row.index: row.differences[:5] for row in compared},
    )


def _gist(step: Step) -> str:
    return " ".join(map(call_text, step.calls[:10])) or step.text or step.reasoning


@cache
def _template() -> Template:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=StrictUndefined)
    environment.filters.update(line=line, gist=_gist)
    return environment.from_string((files("oat._apps.report") / "assets" / "notebook.html").read_text(encoding="utf-8"))
