"""numba kernels, arrays to arrays."""
