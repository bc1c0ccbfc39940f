"""Running commands in a folder that holds a small table."""

import io
import json

import numpy as np
import pandas as pd
from click.testing import CliRunner

from gpuboost import GPUBoostClassifier
from gpuboost.cli.main import app


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.stderr
    return result


def error_of(*arguments):
    result = invoke(*arguments)
    assert result.exit_code != 0
    line = result.stderr.splitlines()[-1]
    assert line.startswith("Error: ")
    return line


def training(data, *options, target="label"):
    return "train", data, "--target", target, "-o", "m.gpb", "--n-estimators", 5, *options


def train(data, *options, **keywords):
    return json.loads(run(*training(data, *options, **keywords), "--json").stdout)


def predictions(data, *options, **keywords):
    return pd.read_csv(io.StringIO(run("predict", "m.gpb", data, *options).stdout), **keywords)


def spending(n_rows=200, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "amount": random.normal(0, 2000, n_rows).round(2),
            "merchant": random.choice(["Café", "rail, ltd", "shop"], n_rows),
            "postcode": random.choice(["01234", "20001", "1234"], n_rows),
            "day": pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(n_rows) % 300, "D"),
            "online": random.random(n_rows) < 0.5,
        }
    )
    score = frame.amount + 3000 * (frame.postcode == "01234") + random.normal(0, 500, n_rows)
    frame.loc[3::20, "amount"] = np.nan
    return frame.assign(label=np.where(score > 1000, "yes", "no"))


def expected(frame, **parameters):
    model = GPUBoostClassifier(n_estimators=5, **parameters)
    return model.fit(frame.drop(columns="label"), frame.label).fingerprint()
