"""What is built on diagnoses."""
