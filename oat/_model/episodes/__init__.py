"""A model of numeric episodes, behind the same `Scorer` that every command uses. It is imported only when needed."""
