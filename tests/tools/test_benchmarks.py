"""The benchmarks' own logic. Nothing here asserts a time."""

import json
import sys
from collections import Counter

import numpy as np
import pytest

from benchmarks.cpu import fit, suite
from benchmarks.gpu import card, count, estimate, profile, sweep
from benchmarks.gpu.card import Step
from benchmarks.workloads import Workload

TINY = "600x5,depth=3,rounds=2"


def test_every_step_on_a_card_is_reported_as_it_ends(tmp_path):
    slow = "import time; print('so far'); time.sleep(60)"
    steps = [
        Step("bad", 30, [sys.executable, "-c", "raise SystemExit(3)"]),
        Step("slow", 2, [sys.executable, "-c", slow]),
        Step("absent", 30, ["no-such-sanitizer"]),
        Step("mute", 30, [sys.executable, "-c", ""], "done"),
        Step("good", 30, [sys.executable, "-c", ""]),
    ]
    assert card.run_steps(steps, tmp_path) == 1
    summary = (tmp_path / "summary.txt").read_text()
    for line in "bad: failed with status 3", "slow: stopped", "absent: not run", "good: passed":
        assert line in summary
    assert "mute: ended early" in summary
    assert (tmp_path / "slow.txt").read_text() == "so far\n"
    assert card.run_steps(steps[-1:], tmp_path) == 0
    assert sum(step.seconds for step in card.own_steps(tmp_path, False)) < 8 * 60


def test_kernels_are_timed_beside_their_estimates(emulator, capsys, tmp_path):
    assert count.main([TINY, "--json"]) == 0
    (tmp_path / f"{TINY}.json").write_text(text := capsys.readouterr().out)
    for stage in json.loads(text).values():
        assert stage["same_bits"] is True
        assert 0 < stage["distinct_sectors"] <= stage["sectors"]
        assert stage["launches"] < stage["path"] < stage["instructions"]
    profile.main([TINY, "--counts", str(tmp_path), "--copy-bytes", "4096"])
    rows = [line.split("|")[1:-1] for line in capsys.readouterr().out.splitlines()]
    guesses = {row[0].strip(): row[2].strip() for row in rows if row}
    assert all(int(guesses[name]) > 0 for name in ("partition", "add_trees", "add_contributions"))


def test_an_estimate_is_the_largest_cost():
    counts = Counter(distinct_sectors=10**9, instructions=10**6)
    rates = estimate.RATES["h100"]
    [(seconds, limit)] = estimate.estimate([("k", counts)] * 2, rates).values()
    assert (seconds, limit) == (pytest.approx(64e9 / rates.bytes_per_second), "memory")
    counts["float64"] = 10**10
    assert estimate.estimate([("k", counts)], rates)["k"][1] == "instructions"


@pytest.mark.parametrize(
    ("work", "most"),
    [("depth=8", 40), ("subsample=0.5", 40), ("n_classes=7", 80), ("leaves=255", 150)],
)
def test_launches_in_a_round(emulator, work, most):
    [(_, same_bits, counters)] = count.count(count.parse(f"4000x4,{work}"), ["fit"])
    names = [name for name, _ in counters.launches]
    assert same_bits
    assert names[::-1].index("start_round") < most


def test_the_sweep_tries_other_tunings(cupy, capsys, monkeypatch):
    monkeypatch.setattr(sweep, "REPEATS", 1)
    sweep.main([TINY, "--rows", "100"])
    assert "| fit | keeps_gradients |" in capsys.readouterr().out


def test_the_suite_runs_as_many_rounds_as_match_a_peers_loss():
    work = Workload.parse("2000x5,depth=3,rounds=4,task=squared")
    _, losses = suite.our_progress(work._replace(rounds=9), None)
    ours = fit.Result("", 1.0, 0, losses[3])
    theirs = {"worse": losses[0], "better": losses[8], "beyond reach": 1e-9}
    peers = {name: ours._replace(loss=loss) for name, loss in theirs.items()}
    needed = suite.at_equal_loss(work, None, ours, peers)
    assert (needed["worse"], needed["beyond reach"]) == (ours.seconds, np.inf)
    assert ours.seconds != needed["better"] < np.inf


def test_fit_benchmark_reports_a_peer_and_its_failure(capsys):
    small = "2000x5,depth=3,rounds=2,subsample=0.5"
    fit.main([small, "--device", "cpu", "--only", "sklearn"])
    ours, peer = capsys.readouterr().out.splitlines()[-2:]
    assert 0.5 < float(ours.split("|")[4]) < np.log(2)
    assert "failed: it cannot sample rows" in peer
