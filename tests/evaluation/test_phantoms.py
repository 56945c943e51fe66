import json

import pytest
from PIL import Image

from lusjax.evaluation.phantoms import BASELINE, brightest_beam, evaluate_phantoms
from lusjax.metrics.study import Tolerance
from lusjax.simulation.phantom import PhantomSettings, Streak, make_phantom, random_settings


def test_the_truth_scores_one_and_the_baseline_less():
    truths = (make_phantom(seed, random_settings(seed, varied=True, frames=2)).lines for seed in range(6))
    evaluations, cases = evaluate_phantoms(lambda _: next(truths), range(6), 2, Tolerance())
    assert list(evaluations) == ["all", "convex", "linear", "phased", BASELINE]
    assert len(cases) == 6
    for kind in ("boxes", "origins"):
        assert evaluations["all"].figures[kind]["f1"].value == 1
        assert 0 < evaluations[BASELINE].figures[kind]["f1"].value < 0.8


def test_the_baseline_finds_a_lone_bright_line():
    phantom = make_phantom(0, PhantomSettings(frames=1, b_lines=(Streak(0.6),)))
    (found,), (true,) = (lines.frames[0].b_lines for lines in (brightest_beam(phantom), phantom.lines))
    assert found.origin == pytest.approx(true.origin, abs=2)


def test_the_command_records_its_seeds_and_method(tmp_path, run_cli):
    options = ("--count", 2, "--frames", 2, "--first-seed", 1, "--method", "radon", "--out", tmp_path)
    status, out, _ = run_cli("evaluate", "phantoms", *options)
    record = json.loads((tmp_path / "evaluation.json").read_text())
    assert (status, record["first_seed"], record["made_by"][0]["settings"]["method"]) == (0, 1, "radon")
    assert f"{record['evaluations']['all']['figures']['boxes']['f1']['value']:.3f}" in out


def test_clips_and_their_saved_results_give_the_same_figures(tmp_path, run_cli):
    clips = tmp_path / "clips"
    clips.mkdir()
    for name, lines in {"wet": (Streak(0.4), Streak(0.6)), "dry": ()}.items():
        frame = make_phantom(0, PhantomSettings(frames=1, b_lines=lines)).clip.frames[0]
        Image.fromarray(frame).save(clips / f"{name}.png")
    (clips / "broken.png").write_text("no picture")
    labels = tmp_path / "labels.csv"
    labels.write_text("file,b_lines\nwet,yes\ndry,no\nbroken,yes")
    run_cli("blines", clips, "--out", clips / "results", "--method", "radon", "--no-report")
    direct = run_cli("evaluate", "lines", clips, "--labels", labels, "--method", "radon")
    saved = run_cli("evaluate", "lines", clips / "results", "--labels", labels)
    assert direct[:2] == saved[:2]
    assert direct[0] == 1
    assert "2 with B-lines (1 not assessable)" in direct[1]
    assert direct[2].splitlines()[-1] == saved[2].splitlines()[-1]
