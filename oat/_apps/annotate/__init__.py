"""Putting results on the traces that they came from, in the tools where people look at traces."""

from oat._apps.annotate.annotating import annotate

__all__ = ["annotate"]
