"""Runs of one task as evidence for one another.

tasks -> ballots -> voting (runs), objections (steps) -> wording -> group -> ranking, scoring
"""

from oat._apps.groups.ranking import Ranking, rank
from oat._apps.groups.scoring import PeerScoring

__all__ = ["PeerScoring", "Ranking", "rank"]
