"""The tables of docs/speed.md: `python -m experiments.speed`."""
