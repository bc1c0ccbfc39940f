"""Check that a card gives the CPU's model and answers on a folder of real tables."""

import argparse
import json
import sys
from pathlib import Path
from unittest import mock

from gpuboost.inference import scoring

from ..quality.defaults import estimator_for, load, timed_fit

SHAP_ROWS = 100


def outcome(task, training, test, **settings):
    model = estimator_for(task, **settings)
    timed_fit(model, training)
    with mock.patch.object(scoring, "SMALLEST_GPU_WORK", 0):
        answers = getattr(model, "predict_proba", model.predict)(test.X)
        contributions = model.shap_values(test.X[:SHAP_ROWS])
    return model.fingerprint(), answers.tobytes(), contributions.tobytes()


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=30)
    options, n_different = parser.parse_args(arguments), 0
    for entry in json.loads((options.folder / "index.json").read_text()):
        parts = entry["task"], *load(options.folder, entry)
        on_host, on_card = (
            outcome(*parts, device=name, n_estimators=options.rounds) for name in ("cpu", "cuda")
        )
        print(f"{entry['name']}: {'the same' if on_host == on_card else 'DIFFERS'}", flush=True)
        n_different += on_host != on_card
    return min(n_different, 1)


if __name__ == "__main__":
    sys.exit(main())
