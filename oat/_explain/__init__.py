"""Evidence and comparisons in words, for every front end."""
