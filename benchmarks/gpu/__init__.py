"""The CUDA backend: counts and machine code with no card, and checks and times on one."""
