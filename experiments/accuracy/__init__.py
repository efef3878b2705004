"""The tables and plots of docs/benchmarks.md: `python -m experiments.accuracy`."""
