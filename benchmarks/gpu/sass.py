"""Read the machine code of the CUDA kernels: registers, occupancy, load widths and atomics."""

import argparse
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from cuda.pathfinder import find_nvidia_binary_utility

from gpuboost.kernels.cuda import compiler


class Listing(NamedTuple):
    registers: int
    stack_bytes: int
    instructions: Counter


def _run(tool, *arguments):
    command = [find_nvidia_binary_utility(tool), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def read_cubin(cubin, disassembles=True):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        usage = _run("cuobjdump", "-res-usage", path)
        code = _run("nvdisasm", "-c", path) if disassembles else ""
    registers, stack = max(
        tuple(map(int, found)) for found in re.findall(r"REG:(\d+) STACK:(\d+)", usage)
    )
    opcodes = re.findall(r"/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+ )?([A-Z][\w.]*)", code)
    return Listing(registers, stack, Counter(opcodes))


def launched_kernels():
    """The (kernel, signature, block size) of all that the small cases launch, on the emulator."""
    from emulator import emulated_card

    from . import small_cases

    with emulated_card() as cupy:
        small_cases.run()
        return sorted(cupy.card.launched, key=repr)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--capability", type=int, default=90)
    capability = divmod(parser.parse_args().capability, 10)
    print("| Kernel | Registers | Threads that 64K registers hold | Global loads | Atomics |")
    print("|---|---|---|---|---|")
    for name, launch in sorted({each[0].name: each for each in launched_kernels()}.items()):
        listing = read_cubin(compiler.cubin_for(*launch, capability))
        block_size = launch[2]
        threads = 65536 // (-(-listing.registers // 8) * 8 * block_size) * block_size
        loads, atomics = (
            ", ".join(f"{n} {op}" for op, n in listing.instructions.items() if re.match(kind, op))
            for kind in ("LDG", "ATOM|RED")
        )
        print(f"| {name} | {listing.registers} | {min(threads, 2048)} | {loads} | {atomics} |")


if __name__ == "__main__":
    main()
