"""Accuracy and speed on numeric episodes."""
