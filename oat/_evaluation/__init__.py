"""How well a model does on graded runs, beside rules that need no model."""
