"""Run a module on the emulator: `python -m emulator MODULE ARGUMENTS...`."""

import runpy
import sys

from . import emulated_card

if __name__ == "__main__":
    del sys.argv[0]
    with emulated_card():
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
