"""Runs and diagnoses, and how they are read and masked."""
