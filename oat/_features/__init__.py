"""Runs to flat arrays. Nothing here reads an outcome, a label, an id or metadata."""
