"""Benchmarks of accuracy and speed. Not installed: run them from the root of the checkout."""
