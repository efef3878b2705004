"""oat's speed and memory, beside the stock stack."""
