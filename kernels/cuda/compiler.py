"""Compiling kernels to cubins, with no driver, and keeping them on disk."""

from functools import cache
from importlib.metadata import version
from typing import Any

from cuda.bindings import nvjitlink, nvrtc, nvvm
from cuda.core import Program, ProgramOptions

from ..cache import cached
from ..instructions import common_intrinsics
from ..linking import Linker, Signature, Variant, cache_key, numba_type, rebind
from ..team import Team
from .hardware import block_index, grid_size
from .team import PRIMITIVES
from .workarounds import compile_unfused_ptx, cuda, intrinsic

Capability = tuple[int, int]

_body: Any = None  # bound anew for each kernel


@cache
def _linker(capability: Capability) -> Linker:
    jit = cuda.jit(device=True, forceinline=True)
    return Linker(jit, {**common_intrinsics(intrinsic), **PRIMITIVES})


def this_team() -> Team:
    return Team(block_index(), grid_size())


def _entry(arguments: Any) -> None:
    _body(this_team(), *arguments)


def compile_ptx(
    kernel: Variant, signature: Signature, block_size: int, capability: Capability
) -> str:
    """A kernel with one eight-byte parameter for each leaf of its arguments."""
    linker = _linker(capability)
    names = {"_body": linker.link(kernel), "this_team": linker.link(Variant(this_team))}
    types = (numba_type(signature),)
    return compile_unfused_ptx(rebind(_entry, names), types, capability, kernel.name, block_size)


def assemble(ptx: str, capability: Capability) -> bytes:
    """A cubin runs on an older driver than the toolkit's, which PTX does not."""
    options = ProgramOptions(arch="sm_{}{}".format(*capability), fma=False)
    return bytes(Program(ptx, "ptx", options).compile("cubin").code)


@cache
def check_toolchain() -> str:
    """The compilers' versions. Raises ImportError if one of their libraries is missing."""
    try:
        libraries = nvvm.version(), nvjitlink.version(), nvrtc.nvrtcVersion()[1:]
    except RuntimeError as error:
        raise ImportError(str(error).splitlines()[0]) from error
    return repr([version("numba"), version("numba-cuda"), libraries])


def cubin_for(
    kernel: Variant, signature: Signature, block_size: int, capability: Capability
) -> bytes:
    def build() -> bytes:
        return assemble(compile_ptx(kernel, signature, block_size, capability), capability)

    if not kernel.is_built_in:
        return build()
    return cached(
        cache_key(kernel, signature, check_toolchain(), repr((block_size, capability))), build
    )
