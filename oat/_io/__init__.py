"""Files that a failure cannot damage, and text and JSON that are safe to show."""
