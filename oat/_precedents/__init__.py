"""The successes that a model remembers, and how a run is set beside them."""
