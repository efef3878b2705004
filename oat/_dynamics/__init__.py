"""The neural CDE: trained with torch, run with numba."""
