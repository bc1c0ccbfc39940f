import re

from typer.testing import CliRunner

from gpuboost.cli.main import app


def test_demo_prints_the_device_and_held_out_scores():
    result = CliRunner().invoke(app, ["demo"])
    assert result.exit_code == 0
    assert result.stdout.count("device cpu") == 3
    assert min(map(float, re.findall(r"accuracy ([\d.]+)", result.stdout))) > 0.94


def test_a_bad_device_is_one_line():
    result = CliRunner().invoke(app, ["demo", "--device", "tpu"])
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("Error: device is 'tpu'")
