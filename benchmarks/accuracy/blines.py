"""B-lines in real clips: `python -m benchmarks blines STUDY`, with LUSJAX_DATA set."""

import argparse
from collections import Counter
from dataclasses import replace
from functools import partial
from itertools import compress, product

import numpy as np

from benchmarks.accuracy._real_clips import (
    FORMS,
    VARIANTS,
    Case,
    compressed,
    covid_blues,
    data_folder,
    noisy,
    table,
)
from lusjax import Clip, DetectionSettings, Detector, NotAssessable, open_clip, read_clip
from lusjax.blines.cues.parameters import CueParameters
from lusjax.blines.identification import plan_segment
from lusjax.blines.lungnet.findings import judge_views
from lusjax.blines.pleura.a_lines import find_a_lines
from lusjax.blines.reader import Reader
from lusjax.blines.screen.segments import read_screen
from lusjax.blines.summary import LEAST_SHARE_WITH_A_LINES
from lusjax.blines.training.cue_examples import LabelledClip, Stretch, measure_clip
from lusjax.clip import ClipStream
from lusjax.io.clips import find_clips
from lusjax.lines import Summary
from lusjax.metrics.agreement import icc
from lusjax.metrics.bootstrap import bootstrap
from lusjax.metrics.diagnostic import auc, sensitivity, specificity

SCALES = (0.8, 1, 1.25)  # of each weight that is cross-validated
CONTRASTS = np.linspace(0.010, 0.019, 4)  # of an A-line, likewise


def rates(found: np.ndarray, positive: np.ndarray) -> str:
    return f"sensitivity {sensitivity(found, positive):.2f}, specificity {specificity(found, positive):.2f}"


def show(name: str, strengths: np.ndarray, cases: list[Case], found: np.ndarray | None = None) -> None:
    positive = np.array([case.positive for case in cases])
    found = strengths >= 1 if found is None else found
    area = bootstrap(lambda i: {"auc": auc(strengths[i], positive[i])}, [case.patient for case in cases])[
        "auc"
    ]
    print(
        f"{name:40}{len(cases):4} clips: AUC {area.value:.3f} {np.round(area.interval_95, 2)}, "
        + rates(found, positive),
        flush=True,
    )


def share(name: str, flags: list[bool]) -> None:
    print(f"{name}: {sum(flags)} of {len(flags)}", flush=True)


def show_a_lines(name: str, found: np.ndarray, cases: list[Case]) -> None:
    present = np.array([case.has_a_lines for case in cases])
    print(f"{name}: {rates(found, present)}")


def show_doubts(summaries: list[Summary]) -> None:
    """Of those that get figures."""
    read = [summary for summary in summaries if summary.assessable]
    share("    Sliding seen", [bool(summary.sliding_seen) for summary in read])
    share("    Doubted", [bool(summary.doubts) for summary in read])
    print("   ", dict(Counter(doubt for summary in read for doubt in summary.doubts)))


def covid() -> None:
    """The shipped detector on COVID-BLUES. A refused clip has the lowest evidence."""
    cases, detector = covid_blues(), Detector()
    summaries = [detector(case.path).summary for case in cases]
    evidence = np.array([summary.b_line_evidence or 0 for summary in summaries])
    a_lines = np.array([bool(summary.a_lines_present) for summary in summaries])
    groups = {
        "All": [True] * len(cases),
        "Without the refused": [summary.assessable for summary in summaries],
        "Design patients": [not case.held_out for case in cases],
        "Other patients": [case.held_out for case in cases],
    }
    for name, keep in groups.items():
        show(name, evidence[keep], [cases[i] for i in np.flatnonzero(keep)], evidence[keep] >= 0.5)
        show_a_lines("    A-lines", a_lines[keep], list(compress(cases, keep)))
    show_doubts(summaries)
    pairs = list(zip(cases, summaries, strict=True))
    share("Refused as no aerated lung", ["aerated" in (summary.reason or "") for summary in summaries])
    share(
        "Severe with B-lines, scored 0",
        [s.lus_score == 0 for c, s in pairs if c.positive and c.severity >= 2],
    )
    share("… or refused", [not s.lus_score for c, s in pairs if c.positive and c.severity >= 2])
    share(
        "… scored 0 without a doubt",
        [s.lus_score == 0 and not s.doubts for c, s in pairs if c.positive and c.severity >= 2],
    )
    for name, held_out in (("design", False), ("other", True)):
        own = [(c, s) for c, s in pairs if c.held_out == held_out]
        for kind, chosen in {
            "Severe": [s for c, s in own if c.severity >= 2],
            "Severe with B-lines": [s for c, s in own if c.severity >= 2 and c.positive],
        }.items():
            share(
                f"{kind}, {name} patients, 0 without a doubt",
                [s.lus_score == 0 and not s.doubts for s in chosen],
            )
        share(
            f"Severity 0 or 1, {name} patients, doubted", [bool(s.doubts) for c, s in own if c.severity < 2]
        )
    share("Severity 0, scored 0", [s.lus_score == 0 for c, s in pairs if c.severity == 0])
    share("… or refused", [not s.lus_score for c, s in pairs if c.severity == 0])


def thresholds() -> None:
    """Each patient's clips, with the choices that rank best on all the other patients."""
    cases, detector = covid_blues(), Detector()
    settings, shipped, rows, brightness = detector.settings, CueParameters(), [], []
    choices = [
        replace(
            shipped,
            flicker_weight=flicker * shipped.flicker_weight,
            edge_weight=edge * shipped.edge_weight,
            white_weight=white * shipped.white_weight,
            min_side_beams=side,
        )
        for flicker, edge, white, side in product(SCALES, SCALES, SCALES, (1.0, shipped.min_side_beams))
    ]
    for case in cases:
        screen = read_screen(open_clip(case.path), settings.grid)
        brightness.append(np.mean([segment.grids().mean() for segment in screen.segments] or [0]))
        try:
            clip = LabelledClip("", measure_clip(screen, settings, detector.reader), (0, 0), {})
            rows.append([clip.strength(choice, settings) for choice in choices])
        except NotAssessable:
            rows.append([0] * len(choices))
    strengths, positive = np.array(rows), np.array([case.positive for case in cases])
    patients, chosen = np.array([case.patient for case in cases]), np.zeros(len(cases))
    for own in (patients == patient for patient in set(patients)):
        areas = [auc(column, positive[~own]) for column in strengths[~own].T]
        chosen[own] = strengths[own, np.argmax(areas)]
    show("Cross-validated", chosen, cases)
    show("Without the refused", chosen[chosen > 0], list(compress(cases, chosen > 0)))
    print(f"Mean brightness: AUC {auc(np.array(brightness), positive):.3f}")


def a_lines() -> None:
    """Each patient's clips, with the least contrast that does best on all the other patients."""
    cases, detector, rows = covid_blues(), Detector(), []
    for case in cases:
        screen, frames = read_screen(open_clip(case.path), detector.settings.grid), []
        for segment, aerated in judge_views(
            screen, detector.reader.lung_check, detector.settings.lung_threshold
        )[1]:
            if plan := plan_segment(segment, screen.rate_hz, detector.settings, aerated):
                given = plan.grids, plan.pleura_rows, plan.rib_spaces, plan.grid.valid, plan.frame_rate_hz
                shown = [list(map(bool, find_a_lines(*given, least))) for least in CONTRASTS]
                frames += list(np.transpose(shown)[plan.rib_spaces.any(axis=1)])
        rows.append(np.mean(frames or [0 * CONTRASTS], axis=0) >= LEAST_SHARE_WITH_A_LINES)
    found, present = np.array(rows), np.array([case.has_a_lines for case in cases])
    patients, chosen = np.array([case.patient for case in cases]), np.zeros(len(cases), bool)
    for own in (patients == patient for patient in set(patients)):
        worse = [
            min(rate(column, present[~own]) for rate in (sensitivity, specificity))
            for column in found[~own].T
        ]
        chosen[own] = found[own, np.argmax(worse)]
    show_a_lines("Cross-validated", chosen, cases)
    for least, column in zip(CONTRASTS, found.T, strict=True):
        show_a_lines(f"At {least:.3f}", column, cases)


def sources() -> None:
    """The other scanners' clips, by their labels."""
    detector = Detector()
    paths = [path for name in ("pocus", "pocus-sick") for path in find_clips(data_folder() / name)]
    summaries = {path.name: detector(path).summary for path in paths}
    pocus, sick = table("pocus/labels.csv"), table("pocus-sick/labels.csv")
    groups = {
        "POCUS, healthy": [row for row in pocus if row["file"].startswith("Reg")],
        "POCUS, B-lines": [row for row in pocus if row["b_lines"] == "1"],
        "Northumbria, healthy": [row for row in sick if row["diagnosis"] == "regular"],
        "Northumbria, consolidation": [row for row in sick if row["consolidation"] == "1"],
        "Northumbria, effusion": [row for row in sick if row["effusion"] == "1"],
    }
    for name, rows in groups.items():
        own = [summaries[row["file"]] for row in rows]
        figures, zero, none = np.sum(
            [(s.assessable, s.lus_score == 0, s.b_line_count == 0) for s in own], axis=0
        )
        print(f"{name:28}{len(own):3} clips: {figures} get figures, {zero} score 0, {none} have no line")
        print("   ", dict(Counter(summary.finding for summary in own)))
        show_doubts([summary for summary, row in zip(own, rows, strict=True) if row.get("type") != "image"])


def forms() -> None:
    """How well five forms of a clip agree, on the held-out patients."""
    detector = Detector()
    clips = (read_clip(case.path) for case in covid_blues() if case.held_out)
    rows = [[detector(form(clip)).summary for form in FORMS.values()] for clip in clips]
    figures = np.array([[(s.b_line_count, s.percent_pleura) for s in row] for row in rows], float)
    whole = np.isfinite(figures).all(axis=(1, 2))
    share("Figures in every form", whole.tolist())
    share("Figures in none", np.isnan(figures).all(axis=(1, 2)).tolist())
    for name, values in zip(("count", "percent"), figures.transpose(2, 0, 1), strict=True):
        print(f"ICC, {name}: {icc(values[whole]):.3f}; refusals as 0: {icc(np.nan_to_num(values)):.3f}")
        print({form: round(icc(values[whole][:, [0, i]]), 2) for i, form in enumerate(FORMS) if i})


def methods(degraded: bool = False) -> None:
    """Every variant of the detector."""
    compare({name: Detector(variant).reader for name, variant in VARIANTS.items()}, degraded)


def compare(readers: dict[str, Reader], degraded: bool) -> None:
    """On every second frame of the held-out patients. All share one pleura, and skip LungNet."""
    cases, settings = [case for case in covid_blues() if case.held_out], DetectionSettings()
    strengths = np.zeros((len(readers), len(cases)))
    for column, case in enumerate(cases):
        clip = read_clip(case.path)
        frames = compressed(noisy(clip.frames[::2])) if degraded else clip.frames[::2]
        screen = read_screen(ClipStream.of(Clip(frames, times_s=clip.times_s[::2])), settings.grid)
        for segment in screen.segments:
            plan = plan_segment(segment, screen.rate_hz, settings)
            for row, reader in enumerate(readers.values() if plan else ()):
                stretch = Stretch.of(segment, plan, reader)
                strength = LabelledClip("", [stretch], (0, 0), {}).strength(reader.parameters, settings)
                strengths[row, column] = max(strengths[row, column], strength)
    for name, row in zip(readers, strengths, strict=True):
        show(name, row, cases)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (covid, thresholds, a_lines, sources, forms, methods)}
    studies["methods-degraded"] = partial(methods, degraded=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    studies[parser.parse_args().study]()
