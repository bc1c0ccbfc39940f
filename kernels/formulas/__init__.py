"""Scalar Python that is compiled for both devices and gives the same bits on each."""
