"""Tracing tools record a run as spans. Each reader turns its own into `Span`s, and `assembly` makes the steps."""
