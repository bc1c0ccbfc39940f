"""Every kind of fit on the CPU, beside the fastest peer that does it as well."""

import argparse
from statistics import geometric_mean

from . import contestants
from .fit import compare
from .workloads import Workload

SUITE = {
    "Tall": "2000000x20,rounds=50",
    "Wide": "100000x2000,rounds=10",
    "Deep": "300000x40,depth=14,rounds=30",
    "Leaf-wise": "500000x40,leaves=255,rounds=50",
    "Few-valued": "500000x80,table=few-valued,rounds=50",
    "Categories": "500000x20,table=categories,rounds=50",
    "Sparse": "200000x5000,table=sparse,rounds=50",
    "26 classes": "100000x16,n_classes=26,depth=6,rounds=20",
    "Ranking": "300000x50,task=ranking,rounds=50",
    "Quantile": "500000x30,task=quantile,rounds=50",
}
# A peer whose test loss is higher by more than this share has not done the same work.
EQUAL_LOSS = 0.01


def fastest_peer(results):
    """Among those of equal loss, or among all if none is."""
    peers = [name for name in results if name != "gpuboost"]
    highest = results["gpuboost"].loss * (1 + EQUAL_LOSS)
    equal = [name for name in peers if results[name].loss <= highest]
    return min(equal or peers, key=lambda name: results[name].seconds)


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", help="as for benchmarks.fit; default: the whole suite")
    parser.add_argument("--only", nargs="+", choices=contestants.BUILDERS, help="the peers to run")
    options = parser.parse_args(arguments)
    lines = []
    for title, text in ({text: text for text in options.work} or SUITE).items():
        work = Workload.parse(text)
        results = compare(work, options.only or contestants.installed("cpu"), "cpu")
        name = fastest_peer(results)
        ours, peer = results["gpuboost"], results[name]
        ratio = peer.seconds / ours.seconds
        cells = f"{ours.seconds:.3g} | {name} | **{ratio:.1f}** | {ours.loss / peer.loss:.3f}"
        lines.append((ratio, f"| {title} | `{text}` | {cells} |"))
    print("\n| Kind | Work | Our seconds | Fastest peer | Its time over ours | Our loss over its |")
    print("|---|---|---|---|---|---|", *(line for _, line in sorted(lines)), sep="\n")
    print(f"\nGeometric mean: {geometric_mean(ratio for ratio, _ in lines):.2f}")


if __name__ == "__main__":
    main()
