"""Time and memory on the CPU, beside other libraries."""
