"""The CUDA backend: CuPy arrays and Numba-CUDA kernels."""
