"""Whole kernels written once, against the primitives in `team`."""
