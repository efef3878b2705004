"""Raising the alarm while a run is still going.

following -> monitor      a verdict on each step, for a program
tailing -> watching       the same for a log, as `oat watch`
episodes                  both for numeric episodes
"""

from oat._apps.monitor.monitor import Monitor
from oat._apps.monitor.verdicts import StepVerdict

__all__ = ["Monitor", "StepVerdict"]
