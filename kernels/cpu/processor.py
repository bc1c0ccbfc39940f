"""The processor that kernels are compiled for: this one, unless Numba is told another."""

from llvmlite import binding
from numba.core import codegen, config

NAME: str = binding.get_host_cpu_name() if config.CPU_NAME is None else config.CPU_NAME
FEATURES: str = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
)
CACHE_LINE = 64


def has(feature: str) -> bool:
    return f"+{feature}" in FEATURES.split(",")
