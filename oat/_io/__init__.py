"""Files that a failure cannot damage, and text that is safe to show."""
