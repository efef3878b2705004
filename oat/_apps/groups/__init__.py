"""Comparing the runs of one task with one another.

tasks -> rollouts -> voting (runs), departures (steps) -> reasons -> group -> ranking, scoring
"""

from oat._apps.groups.ranking import Ranking, rank
from oat._apps.groups.scoring import PeerScoring

__all__ = ["PeerScoring", "Ranking", "rank"]
