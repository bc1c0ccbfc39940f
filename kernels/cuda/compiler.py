"""Compiling kernels to cubins, with no driver, and keeping them on disk."""

import os
import zipfile
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cuda.bindings import nvjitlink, nvrtc, nvvm
from cuda.core import Program, ProgramOptions

from ..files import write_atomically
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


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("GPUBOOST_CACHE_DIR") or Path(base, "gpuboost"))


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
    """From the cache if it holds a sound entry, which the archive's checksum decides."""
    if not kernel.is_built_in:
        return assemble(compile_ptx(kernel, signature, block_size, capability), capability)
    key = cache_key(kernel, signature, check_toolchain(), repr((block_size, capability)))
    path = cache_folder() / f"{key}.zip"
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return archive.read(key)
    cubin = assemble(compile_ptx(kernel, signature, block_size, capability), capability)
    with suppress(OSError):  # a read-only cache costs time and nothing else
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with write_atomically(path) as stream, zipfile.ZipFile(stream, "w") as archive:
            archive.writestr(key, cubin)
    return cubin
