"""Failure patterns, the one-file HTML report, and a diagnosis in a notebook.

building -> patterns, listing, detail -> page (assets/) -> Report
"""

from oat._apps.report.building import build_report
from oat._apps.report.notebook import diagnosis_html
from oat._apps.report.patterns import Pattern
from oat._apps.report.report import Report

__all__ = ["Pattern", "Report", "build_report", "diagnosis_html"]
