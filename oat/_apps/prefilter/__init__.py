"""Spending a judge's calls only where they are needed, and raising the alarm while a run is still going.

rules -> selecting -> packet -> gate           which runs, and what of each
prompt, journal, endpoint -> judging           asking an LLM about them
following -> monitor, watching                 a verdict on each step as it happens
"""

from oat._apps.prefilter.following import StepVerdict
from oat._apps.prefilter.gate import Gate
from oat._apps.prefilter.monitor import Monitor
from oat._apps.prefilter.results import Pick, Selection

__all__ = ["Gate", "Monitor", "Pick", "Selection", "StepVerdict"]
