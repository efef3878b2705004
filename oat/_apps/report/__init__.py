"""Failure patterns, the one-file HTML report, and a diagnosis in a notebook.

building -> survey (patterns, listing, detail) -> summary, trends -> page (assets/) -> Report
"""

from oat._apps.report.building import build_report, report_of
from oat._apps.report.notebook import diagnosis_html
from oat._apps.report.origin import Origin
from oat._apps.report.patterns import Pattern
from oat._apps.report.report import Report
from oat._explain.contrasts import Contrast

__all__ = ["Contrast", "Origin", "Pattern", "Report", "build_report", "diagnosis_html", "report_of"]
