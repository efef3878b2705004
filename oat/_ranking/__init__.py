"""From terms to scores: scaling, weights and calibration."""
