"""Spending a judge's calls only where they are needed.

options -> selecting -> excerpt -> gate     which runs, and what of each
prompt, journal, endpoint -> judging        asking an LLM about them
"""

from oat._apps.judge.gate import Gate
from oat._apps.judge.results import Pick, Selection

__all__ = ["Gate", "Pick", "Selection"]
