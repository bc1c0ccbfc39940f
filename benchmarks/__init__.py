"""Timings and comparisons with other libraries. Run each as `python -m benchmarks.NAME`."""
