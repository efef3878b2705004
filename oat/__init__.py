"""Find the step where an agent went wrong."""
