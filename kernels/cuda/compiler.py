"""Compiling kernels to cubins, with no driver, and keeping them on disk."""

from functools import cache
from importlib.metadata import version
from typing import Any

from cuda.bindings import nvjitlink, nvrtc, nvvm
from cuda.core import Program, ProgramOptions

from ..cache import cached
from ..instructions import common_intrinsics, take_own_part
from ..linking import (
    Function,
    Linker,
    Signature,
    Variant,
    cache_key,
    has_copies,
    numba_type,
    rebind,
)
from ..team import Team
from . import hardware
from .hardware import INVERSE_BITS, block_index, grid_size
from .ranges import with_plain_ranges
from .team import PRIMITIVES
from .workarounds import compile_unfused_ptx, cuda, intrinsic

Capability = tuple[int, int]

_body: Any = None  # bound anew for each kernel
own_part = intrinsic(take_own_part)


@cache
def _linker(capability: Capability) -> Linker:
    compile_for_device = cuda.jit(device=True, forceinline=True)

    def jit(function: Function) -> Any:
        return compile_for_device(with_plain_ranges(function))

    return Linker(jit, {**common_intrinsics(intrinsic), **PRIMITIVES})


@cache
def _constant(value: int) -> Function:
    return lambda: value


def _entry(arguments: Any) -> None:
    _body(Team(block_index(), grid_size()), *arguments)


def _entry_of_copies(arguments: Any) -> None:
    """First come the number of blocks of each copy, and its inverse.

    A division would leave every array's address in each thread's own registers.
    """
    copy = (block_index() * arguments[1]) >> INVERSE_BITS
    own = Team(block_index() - copy * arguments[0], arguments[0])
    _body(own, *own_part(arguments[2], copy))


def compile_ptx(
    kernel: Variant, signature: Signature, block_size: int, capability: Capability
) -> str:
    """A kernel with one eight-byte parameter for each leaf of its arguments."""
    linker, types = _linker(capability), (numba_type(signature),)
    names = {each.__name__: linker.link(Variant(each)) for each in (block_index, grid_size)}
    kernel = kernel._replace(swaps=(*kernel.swaps, (hardware.block_size, _constant(block_size))))
    entry = _entry_of_copies if has_copies(signature) else _entry
    entry = rebind(entry, {**names, "_body": linker.link(kernel)})
    return compile_unfused_ptx(entry, types, capability, kernel.name, block_size)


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
        try:
            return build()
        except Exception as error:
            raise TypeError(
                "The scalar_loss does not compile for a GPU. Write it with arithmetic and "
                f"functions of numbers, or pass device='cpu'. {type(error).__name__}: {error}"
            ) from error
    # Any compiler of the same major version makes a cubin that will do, so a cache can travel.
    major = nvrtc.nvrtcVersion()[1]
    return cached(cache_key(kernel, signature, repr((major, block_size, capability))), build)
