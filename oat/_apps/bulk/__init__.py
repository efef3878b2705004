"""Scoring any number of runs in bounded memory.

    shards -> job (here, in `workers` or on `ray`) -> journal -> layouts

Shards depend on the input alone, so every route gives the same bytes.
"""
