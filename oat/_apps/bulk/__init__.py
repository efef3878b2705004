"""Scoring any number of runs in bounded memory.

    parcels -> job (here, in `workers` or on `ray`) -> journal -> layouts

Parcels depend on the input alone, so every route gives the same bytes.
"""
