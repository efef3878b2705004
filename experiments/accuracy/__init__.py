"""The tables of docs/accuracy.md: `python -m experiments.accuracy`."""
