"""Time candidate layouts of the CUDA histogram table against the one in use."""

import argparse
from unittest import mock

from gpuboost.backend import choose_device
from gpuboost.kernels.cuda import histogram
from gpuboost.kernels.cuda.hardware import skip_bytes
from gpuboost.kernels.linking import Variant

from .profile import prepared_fit, timed_kernels
from .workloads import Workload


def same_column_in_every_lane():
    return 0


def column_major_word(cell, column):
    """The bin picks the bank. Each 32 bins' gradients are followed by their hessians."""
    return 512 * column + 64 * (cell >> 5) + (cell & 31)


def column_major_sums(table, cells, first_step, step):
    cell = (cells >> (8 * step)) & 255
    return skip_bytes(table, 4 * column_major_word(cell, first_step + step))


LAYOUTS = {
    "lane owns a bank (in use)": (),
    "bin picks the bank": (
        (histogram.twist, same_column_in_every_lane),
        (histogram.word_of, column_major_word),
        (histogram.sums_for, column_major_sums),
    ),
}


def report(work):
    print(f"\n{work}\n\n| Histogram layout | ms a tree | Model |\n|---|---|---|")
    fingerprints = set()
    with choose_device("cuda", None, 0, None) as device:
        fit, model = prepared_fit(work, device)
        for name, swaps in LAYOUTS.items():
            kernel = Variant(histogram.build_histograms, swaps)
            swapped = mock.patch.object(histogram, "build_histograms", kernel)
            with swapped, timed_kernels(device) as seconds:
                fit()
            fingerprints.add(model.fingerprint())
            spent = 1000 * seconds["build_histograms"] / work.rounds
            print(f"| {name} | {spent:.3f} | {model.fingerprint()[:12]} |", flush=True)
    if len(fingerprints) > 1:
        raise RuntimeError("The layouts built different models.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="+", help="such as 10000000x100,rounds=20")
    for text in parser.parse_args().work:
        report(Workload.parse(text))


if __name__ == "__main__":
    main()
