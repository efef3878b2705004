"""Failure patterns, the one-file HTML report, and a diagnosis in a notebook.

building -> survey (listing, reasons, slices) -> ignoring -> patterns -> trends -> page (detail, assets/) -> Report
"""

from oat._apps.report.building import DETAIL_RUNS, build_report, report_of
from oat._apps.report.notebook import diagnosis_html
from oat._apps.report.origin import Arguments, Origin
from oat._apps.report.patterns import Pattern
from oat._apps.report.report import Report, kind_of_report
from oat._explain.contrasts import Contrast

__all__ = [
    "DETAIL_RUNS",
    "Arguments",
    "Contrast",
    "Origin",
    "Pattern",
    "Report",
    "build_report",
    "diagnosis_html",
    "kind_of_report",
    "report_of",
]
