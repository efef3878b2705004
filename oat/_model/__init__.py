"""Fitting a model, scoring with it, and its file."""
