"""The benchmarks' own logic. Nothing here asserts a time."""

import sys

import numpy as np

from benchmarks import first_card, fit, layouts, profile, suite
from benchmarks.first_card import Step
from benchmarks.workloads import Workload
from gpuboost import GPUBoostRegressor

TINY = Workload.parse("600x5,depth=3,rounds=2")


def test_first_card_reports_every_step(cupy, capsys):
    steps = [
        Step("bad", 30, [sys.executable, "-c", "raise SystemExit(3)"]),
        Step("slow", 0.2, [sys.executable, "-c", "import time; time.sleep(60)"]),
        Step("absent", 30, ["no-such-sanitizer"]),
        Step("good", 30, [sys.executable, "-c", ""]),
    ]
    assert first_card.main(steps) == 1
    summary = capsys.readouterr().out
    for line in "bad: failed with status 3", "slow: stopped", "absent: not run", "good: passed":
        assert line in summary
    assert first_card.main(steps[-1:]) == 0
    assert sum(step.seconds for step in first_card.STEPS) < 8 * 60


def test_first_card_refuses_to_run_with_no_card(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert first_card.main() == 2


def test_profile_lists_the_kernels(device, capsys):
    profile.report(TINY, device, copy_bytes=1 << 16)
    rows = [line for line in capsys.readouterr().out.splitlines() if line.endswith("% |")]
    assert len(rows) == 10


def test_bytes_are_counted_from_the_trees():
    column = np.arange(8.0)
    model = GPUBoostRegressor(n_estimators=1, max_depth=2).fit(column[:, None], column > 1)
    moved = profile.count_bytes(model, Workload(8, 1, depth=2, rounds=1))
    assert moved["partition"] == 8 * 17
    assert moved["build_histograms"] == (8 + 2) * 40 + 2 * 4096


def test_candidate_layouts_build_the_same_model(cupy, capsys):
    layouts.report(TINY)
    models = [line.split("|")[3] for line in capsys.readouterr().out.splitlines()[-2:]]
    assert models[0] == models[1]


def test_the_suite_runs_as_many_rounds_as_match_a_peers_loss():
    work = Workload.parse("2000x5,depth=3,rounds=4,task=squared")
    _, losses = suite.our_progress(work._replace(rounds=9), None)
    ours = fit.Result("", 1.0, 0, losses[3])
    peers = {at + 1: ours._replace(loss=losses[at]) for at in (0, 3, 8)}
    matches = suite.at_equal_loss(work, None, ours, peers)
    assert {name: rounds for name, (_, rounds) in matches.items()} == {1: 1, 4: 4, 9: 9}


def test_fit_benchmark_reports_a_peer_and_its_failure(capsys):
    small = "2000x5,depth=3,rounds=2,subsample=0.5"
    fit.main([small, "--device", "cpu", "--only", "sklearn"])
    ours, peer = capsys.readouterr().out.splitlines()[-2:]
    assert 0.5 < float(ours.split("|")[4]) < np.log(2)
    assert "failed: it cannot sample rows" in peer
