"""Every label format, against results whose scores can be worked out on paper."""

import json
from dataclasses import replace

import numpy as np
import pytest

from lusjax.io.results import format_result, lines_to_record
from lusjax.io.tables import read_table
from lusjax.lines import BLine, ClipLines, FrameLines, Summary
from lusjax.sector import Sector
from lusjax.simulation.phantom import make_phantom, random_settings

UNASSESSED = Summary(False, "no pleural line")


def clip(*frames, evidence=0.5):
    """A clip of 200 × 100 pixels of 0.5 × 0.25 mm, with upright lines at the given columns of each frame."""
    pleura = ((0.0, 20.0), (199.0, 20.0))
    found = [tuple(BLine((x, 20.0), (x, 99.0), 4.0) for x in columns) for columns in frames]
    summary = Summary(True, None, evidence, max(map(len, frames)), worst_frame=0)
    lines = tuple(FrameLines(index, None, pleura, (), b_lines) for index, b_lines in enumerate(found))
    return ClipLines(lines, summary, Sector.rectangle(0, 0, 199, 99), (100, 200), (0.25e-3, 0.5e-3))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


@pytest.fixture
def results(tmp_path):
    def add(source, lines):
        write(tmp_path / "results" / f"{source}.json", format_result(source, lines_to_record(lines)))

    return add


@pytest.fixture
def evaluate(tmp_path, run_cli):
    def run(labels, *options, status=0):
        arguments = ("lines", tmp_path / "results", "--labels", labels, "--out", tmp_path / "out", *options)
        code, out, err = run_cli("evaluate", *arguments)
        assert code == status, err
        path = tmp_path / "out" / "evaluation.json"
        return (json.loads(path.read_text())["evaluations"]["all"] if path.exists() else None), out + err

    return run


@pytest.fixture
def stills(results):
    """Labels at columns 49.5 and 149.5 of a.png, 20 wide, give one hit, one near miss and two false lines."""
    results("a.png", clip([50, 100, 157]))
    results("b.png", clip([30]))
    return {"hits": 1, "matched": 2, "found": 4, "labelled": 2}


def coco(name="B-line", width=200):
    boxes = [(7, [40, 20, 20, 80]), (7, [140, 20, 20, 80]), (1, [90, 10, 20, 20])]
    return {
        "images": [
            {"id": i, "file_name": f"{n}.png", "width": width, "height": 100} for i, n in enumerate("ab")
        ],
        "annotations": [{"image_id": 0, "category_id": kind, "bbox": box} for kind, box in boxes],
        "categories": [{"id": 1, "name": "pleura"}, {"id": 7, "name": name}],
    }


def test_coco(tmp_path, stills, evaluate):
    figures, text = evaluate(write(tmp_path / "coco.json", coco()))
    assert figures["counts"]["boxes"] == stills
    assert figures["figures"]["boxes"]["f1"]["value"] == pytest.approx(1 / 3)
    assert "0.333" in text
    unclear = write(tmp_path / "coco.json", coco("comet"))
    assert "which of 'comet', 'pleura' are B-lines?" in evaluate(unclear, status=1)[1]
    assert evaluate(unclear, "--category", "comet")[0]["counts"]["boxes"] == stills


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (coco(width=640), "labels a picture of 640×100, but a.png is 200×100"),
        (coco() | {"annotations": [{"image_id": 0, "category_id": 7}]}, "annotations.0.bbox: Field required"),
        ('{"images": [', "not valid JSON"),
        ([], "neither COCO's"),
    ],
)
def test_a_json_file_that_does_not_fit_is_named(tmp_path, stills, evaluate, content, message):
    assert message in evaluate(write(tmp_path / "coco.json", content), status=1)[1]


@pytest.mark.parametrize(
    "names",
    [("labels/classes.txt", "pleura\r\nb_line\r\n"), ("data.yaml", "names:\n  0: pleura\n  1: B lines")],
)
def test_yolo_counts_a_picture_without_a_file_as_showing_no_line(tmp_path, stills, evaluate, names):
    outline = "1 0.7 0.2 0.8 0.2 0.8 1 0.7 1"
    write(tmp_path / "yolo/labels/a.txt", f"1 0.25 0.6 0.1 0.8\n\n{outline}\n0 0.5 0.2 0.1 0.1\n")
    assert "which of '0', '1' are B-lines?" in evaluate(tmp_path / "yolo/labels", status=1)[1]
    write(tmp_path / "yolo" / names[0], names[1])
    for folder in ("yolo/labels", "yolo"):
        assert evaluate(tmp_path / folder)[0]["counts"]["boxes"] == stills


def test_yolo_names_frames_of_a_clip_and_refuses_pixels(tmp_path, results, evaluate):
    results("scan.mp4", clip([10], [50], [90]))
    write(tmp_path / "yolo/scan_frame_000001.txt", "0 0.25 0.6 0.1 0.8")
    assert set(evaluate(tmp_path / "yolo")[0]["counts"]["boxes"].values()) == {1}
    write(tmp_path / "yolo/scan_frame_000001.txt", "0 50 60 20 80")
    assert "line 1: YOLO's values are fractions" in evaluate(tmp_path / "yolo", status=1)[1]


def slicer_line(rater, *points, **more):
    return {"rater": rater, "line": {"points": [[x, y, 0] for x, y in points]}, **more}


def test_slicer_in_both_spaces_and_by_rater(tmp_path, results, evaluate):
    results("1.2.3.dcm", clip([50], [150], [70], [30]))
    struck = slicer_line("ann", (1, 9), (5, 9), validation={"status": "invalidated"})
    frames = [
        {
            "frame_number": 0,
            "coordinate_space": "LPS",
            "b_lines": [slicer_line("ann", (23, 15), (27, 15)), struck],
        },
        {"frame_number": "1", "b_lines": [slicer_line("Ann", (-77, -15), (-73, -15))]},
        {"frame_number": 2, "pleura_lines": [], "b_lines": []},
    ]
    write(tmp_path / "slicer/1.2.3.json", {"mask_type": "fan"})
    ann = write(tmp_path / "slicer/1.2.3.ann.json", {"frame_annotations": frames})
    expected = {"hits": 2, "matched": 2, "found": 3, "labelled": 2}
    assert evaluate(ann)[0]["counts"]["boxes"] == expected
    others = [{"frame_number": 0, "b_lines": [slicer_line("bo", (-1, -9), (-5, -9))]}, {"frame_number": 3}]
    write(tmp_path / "slicer/1.2.3.bo.json", {"frame_annotations": others})
    assert "by 'ann', 'bo'; choose one with --rater" in evaluate(tmp_path / "slicer", status=1)[1]
    assert evaluate(tmp_path / "slicer", "--rater", "Ann")[0]["counts"]["boxes"] == expected


def test_slicer_points_at_unequal_depths_are_followed_along_their_beams(tmp_path, results, evaluate):
    results("a.dcm", clip([145]))  # The beams through (120, 20) and (180, 80) cross row 50 at 135 and 156.
    frame = {"frame_number": 0, "coordinate_space": "LPS", "b_lines": [slicer_line("a", (60, 5), (90, 20))]}
    fan = {"mask_type": "fan", "center_cols_px": 100, "center_rows_px": -20, "frame_annotations": [frame]}
    assert evaluate(write(tmp_path / "a.json", fan))[0]["counts"]["boxes"]["hits"] == 1
    results("a.dcm", clip([160]))
    assert evaluate(tmp_path / "a.json")[0]["counts"]["boxes"]["matched"] == 0


@pytest.mark.parametrize("probe", ["linear", "convex"])
def test_an_export_reads_back_as_perfect_labels_and_never_replaces_corrections(
    tmp_path, results, evaluate, run_cli, probe
):
    truth = make_phantom(1, random_settings(1, frames=3, probe=probe)).lines
    results("ward/a.dcm", truth)
    export = ("evaluate", "export", tmp_path / "results", "--out", tmp_path / "slicer", "--rater", "Ann")
    assert run_cli(*export)[0] == 0
    path = tmp_path / "slicer/ward/a.ann.json"
    content = json.loads(path.read_text())
    first_point = content["frame_annotations"][0]["pleura_lines"][0]["line"]["points"][0]
    assert first_point[:2] == pytest.approx(
        np.multiply(truth.frames[0].pleura[0], truth.pixel_spacing_m) * 1e3
    )
    if probe == "convex":
        corner = content["center_cols_px"] + content["radius2"] * np.cos(np.radians(content["angle1"]))
        assert corner == pytest.approx(truth.sector.bottom_left[0], abs=1)
    count = sum(len(frame.b_lines) for frame in truth.frames)
    assert count > 0
    assert set(evaluate(tmp_path / "slicer")[0]["counts"]["boxes"].values()) == {count}

    path.write_text("corrected")
    results("b.mp4", replace(truth, pixel_spacing_m=None))
    status, _, err = run_cli(*export)
    assert (status, path.read_text()) == (1, "corrected")
    assert "b.mp4: it has no pixel size" in err


@pytest.mark.parametrize(
    ("table", "tolerance", "hits"),
    [
        ("file,frame,x,y\nscan,0,55,20\nscan,0,108,20\nscan,1,,", "3%", 1),
        ("Clip;Frame;X;Y\nscan.mp4;0;55,0;20\nscan.mp4;0;108;20\nscan.mp4;1;;", "8px", 2),
        ("file,frame,x_mm,y_mm\nscan,0,25,6.5\nscan,0,52.5,5\nscan,1,,", "2 mm", 1),
    ],
)
def test_points(tmp_path, results, evaluate, table, tolerance, hits):
    results("scan.mp4", clip([50, 100], [70], [10]))
    figures, _ = evaluate(write(tmp_path / "points.csv", table), "--tolerance", tolerance)
    assert figures["counts"] == {"origins": {"hits": hits, "found": 3, "labelled": 2}}


def test_clips_that_are_not_assessable_or_readable_stay_in_with_the_lowest_evidence(
    tmp_path, results, evaluate
):
    results("patient_1_L1.mp4", clip([50], evidence=0.9))
    results("patient_1_L2.mp4", replace(clip([]), summary=UNASSESSED))
    results("patient_2_L1.mp4", clip([], evidence=0.2))
    results("patient_3_L1.mp4", clip([50], evidence=0.6))
    results("unlabelled.mp4", clip([50]))
    write(tmp_path / "results/summary.csv", "source,status,reason\npatient_3_R1.mp4,failed,cut short")
    rows = ["1_L1;Yes ", "1_L2;yes", "2_L1;no", "3_L1;NO", "3_R1;yes", "9_L1;"]
    table = "My study\n\nvideo_file;B-lines\n" + "".join(f"patient_{row}\n" for row in rows)
    figures, text = evaluate(write(tmp_path / "labels.csv", table), status=1)
    assert (figures["clips"], figures["patients"], figures["not_assessable"]) == (5, 3, 2)
    values = {name: figure["value"] for name, figure in figures["figures"]["clips"].items()}
    assert values == pytest.approx({"auc": 2 / 6, "sensitivity": 1 / 3, "specificity": 1 / 2})
    assert "patient_3_R1.mp4: cannot be read: cut short" in text
    assert "left out: 1" in text
    assert len(read_table(tmp_path / "out/clips.csv", {"source": []})) == 5


def test_only_the_results_in_the_summary_are_scored(tmp_path, results, evaluate):
    results("p1/IM1", clip([]))
    results("IM1", clip([50]))
    write(tmp_path / "results/summary.csv", "source,status,reason,result\nIM1,ok,,IM1.json")
    figures, _ = evaluate(write(tmp_path / "labels.csv", "file,b_lines\np1/IM1,yes"))
    assert figures["figures"]["clips"]["sensitivity"]["value"] == 1


def test_a_failed_namesake_does_not_replace_a_result(tmp_path, results, evaluate):
    results("IM1", clip([50]))
    write(tmp_path / "results/summary.csv", "source,status,reason\nIM1,ok,\nIM1,failed,cut short")
    labels = write(tmp_path / "labels.csv", "file,b_lines\nIM1,yes")
    assert "two clips are named 'IM1'" in evaluate(labels, status=1)[1]


def test_the_boxes_of_a_clip_that_is_not_assessable_or_readable_are_missed(tmp_path, results, evaluate):
    results("a.png", replace(clip([50]), summary=UNASSESSED))
    write(tmp_path / "results/summary.csv", "source,status,reason\nb.png,failed,cut short")
    table = write(tmp_path / "points.csv", "file,x,y,width\na,50,20,8\nb,50,20,8")
    assert evaluate(table, status=1)[0]["counts"]["boxes"] == {
        "hits": 0,
        "matched": 0,
        "found": 0,
        "labelled": 2,
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("file,b_lines\nscan,1\ngone,0\nlost,0", "missing, 2 in all: 'gone' (labels.csv, line 3), 'lost'"),
        ("file,B-lines,has_b_lines\nscan,1,0", "'B-lines' and 'has_b_lines' could each be"),
        ("file,b_lines,x,y\nscan,1,5,5", "b_lines and x could each be the label"),
        ("file,severity\nscan,1", "needs a column b_lines"),
        ("file,b_lines\nscan,3", "name a column of counts b_line_count"),
        ("file,b_lines\nscan,maybe", "line 2: b_lines 'maybe' is not yes or no"),
        ("file,b_lines,b_line_count\nscan,no,2", "b_lines is 'no' but b_line_count is 2"),
        ("file,b_lines\nscan,1\nSCAN.mp4,0", "line 3: scan.mp4 is labelled otherwise in labels.csv, line 2"),
        ("file,b_lines\ntwin,1", "could be 'a/twin.png' or 'b/twin.png'"),
        ("file,b_lines\nscan,", "holds no labels"),
        ("file,frame,b_lines\nscan,0,1", "there is a frame column"),
        ("file,x,y,width,height\nscan,5,5,9,9", "could be a box's corner"),
        ("file,x,y\nscan,5,5", "scan has 2 frames, and the label names none"),
        ("file,frame,x,y\nscan,2,5,5", "frames 0 to 1, and no frame 2"),
        ("file,frame,x,y\nscan,0,5,", "give all of x, y"),
        ("file,frame,x,y\nscan,0,500,5", "outside the 200×100 pixels"),
    ],
)
def test_a_table_that_does_not_fit_gets_one_line_with_the_cause(tmp_path, results, evaluate, table, message):
    for name, lines in {"scan.mp4": clip([50], []), "a/twin.png": clip([]), "b/twin.png": clip([])}.items():
        results(name, lines)
    figures, text = evaluate(write(tmp_path / "labels.csv", table), status=1)
    assert figures is None
    assert message in text.splitlines()[-1]


def test_patients_come_from_a_column_or_a_pattern(tmp_path, results, evaluate):
    for name in ("x/1.mp4", "x/2.mp4", "y/3.mp4"):
        results(name, clip([]))
    plain = write(tmp_path / "plain.csv", "file,b_line_count\n1,0\n2,4\n3,0")
    assert "Clips of no known patient: 3" in evaluate(plain)[1]
    assert evaluate(plain, "--patient-pattern", "^[^/]+")[0]["patients"] == 2
    named = write(tmp_path / "named.csv", "file,Patient ID,b_lines\n1,A,0\n2,a,1\n3,A,0")
    assert evaluate(named)[0]["patients"] == 1


@pytest.mark.parametrize("options", [("--method", "radon"), ("--tolerance", "5"), ("--patient-pattern", "(")])
def test_wrong_usage(tmp_path, stills, evaluate, options):
    assert evaluate(write(tmp_path / "coco.json", coco()), *options, status=2)[0] is None


def rated(count, score):
    return replace(clip([50] * count), summary=Summary(True, None, count / 10, count, 10.0, score, 0))


def test_readings_are_labels_and_a_disagreement_is_named_and_not_settled(tmp_path, results, evaluate):
    for name, count, score in (("a", 0, 0), ("b", 3, 1), ("c", 8, 2)):
        results(f"{name}.mp4", rated(count, score))
    rows = ["a,Ann,0,0", "A.mp4,bo,1,0", "b,ann,4,1", "b,bo,4,1", "c,ann,8,3", "c,bo,not assessable,"]
    table = write(tmp_path / "r.csv", "\n".join(["file,rater,b_line_count,lus_score", *rows]))
    figures, text = evaluate(table)
    assert "readers differ: 2 (a.mp4, c.mp4)" in text
    assert (figures["counts"]["clips"]["positive"], figures["counts"]["clips"]["negative"]) == (1, 0)
    pairs = json.loads((tmp_path / "out/evaluation.json").read_text())["agreement"]
    errors = {(p["first"], p["second"]): p["counts"]["figures"]["mean_error"]["value"] for p in pairs}
    expected = {("machine", "Ann"): -1 / 3, ("machine", "bo"): -1, ("Ann", "bo"): -0.5}
    assert errors == pytest.approx(expected | {("machine", "settled readings"): -1})
    assert (tmp_path / "out/bland_altman.png").read_bytes().startswith(b"\x89PNG")
    assert "1.00-1.00" not in text

    assert evaluate(table, "--rater", "ANN")[0]["counts"]["clips"]["positive"] == 2
    assert "the raters are 'Ann', 'ann', 'bo'" in evaluate(table, "--rater", "cy", status=1)[1]
    write(table, table.read_text() + "\na,Adjudicator,0,\nc,adjudicator,7,3")
    figures, text = evaluate(table)
    assert "differ" not in text
    assert (figures["counts"]["clips"]["positive"], figures["counts"]["clips"]["negative"]) == (2, 1)


def test_a_reviewed_summary_gives_the_readers_figures_and_not_the_machines(tmp_path, results, evaluate):
    for name in "abc":
        results(name, rated(3, 1))
    head = "source,assessable,b_line_count,lus_score,reader_b_line_count,reader_lus_score,reader_status"
    rows = ["a,true,3,1,0,0,read", "b,true,3,1,,,unread", "c,true,3,1,,1,disputed"]
    figures, text = evaluate(write(tmp_path / "summary.csv", "\n".join([head, *rows])))
    assert (figures["counts"]["clips"]["positive"], figures["counts"]["clips"]["negative"]) == (0, 1)
    assert "readers differ: 1 (c)" in text


def test_lines_that_a_reader_drew_are_labels(tmp_path, results, evaluate):
    results("scan.mp4", clip([50, 100], [70]))
    drawn = '"{""0"":[[52,20,52,99,10]],""1"":[]}"'
    table = write(tmp_path / "r.csv", f"file,rater,b_line_count,drawn_lines\nscan,ann,1,{drawn}")
    counts = evaluate(table)[0]["counts"]
    assert counts["boxes"] == {"hits": 1, "matched": 1, "found": 3, "labelled": 1}
    assert counts["origins"]["hits"] == counts["clips"]["positive"] == 1


def test_labels_with_real_names_score_pseudonymised_results(tmp_path, results, evaluate):
    real = {"file-1": "doe/patient_1_L1.mp4", "file-2": "doe/patient_1_L2.mp4"}
    for pseudonym in real:
        results(pseudonym, rated(3, 1))
    key = write(
        tmp_path / "key.csv", "pseudonym,kind,name\n" + "".join(f"{p},file,{n}\n" for p, n in real.items())
    )
    labels = write(tmp_path / "labels.csv", "file,b_line_count\npatient_1_L1,0\npatient_1_L2,3")
    assert "missing, 2 in all" in evaluate(labels, status=1)[1]
    figures, _ = evaluate(labels, "--pseudonyms", key)
    assert (figures["clips"], figures["patients"]) == (2, 1)
    assert not any(b"patient_1" in file.read_bytes() for file in (tmp_path / "out").glob("*.*[vn]"))


PREDICTED = [(50, 0.9), (100, 0.8), (157, 0.5), (150, 0.1)]  # The lines of `stills`, and a doubtful one.


@pytest.mark.parametrize("form", ["coco results", "ultralytics", "whole coco", "yolo"])
def test_another_detectors_boxes_are_scored_as_our_lines_are(tmp_path, results, evaluate, form):
    results("a.png", replace(clip([]), summary=UNASSESSED))  # Our own findings play no part.
    results("b.png", clip([1, 2, 3]))
    boxes = [("a", x, score) for x, score in PREDICTED] + [("b", 30, 0.7)]
    listed = [
        {"image_id": name if form == "ultralytics" else "ab".index(name), "category_id": 7, "score": score}
        | {"bbox": [x - 1.5, 20, 4, 80]}
        for name, x, score in boxes
    ]
    path = write(tmp_path / "p.json", coco() | {"annotations": listed} if form == "whole coco" else listed)
    if form == "yolo":
        path = tmp_path / "predict"
        for name in "ab":
            rows = [f"0 {(x + 0.5) / 200} 0.6 0.02 0.8 {score}" for of, x, score in boxes if of == name]
            write(path / f"{name}.txt", "\n".join(rows))
    scoring = (write(tmp_path / "coco.json", coco()), "--predictions", path)
    assert evaluate(*scoring)[0]["counts"]["boxes"] == {"hits": 1, "matched": 2, "found": 4, "labelled": 2}
    assert evaluate(*scoring, "--min-confidence", "0")[0]["counts"]["boxes"]["hits"] == 2


def test_predictions_that_do_not_fit_stop_the_command(tmp_path, results, evaluate):
    results("scan.mp4", clip([10], [50]))
    write(tmp_path / "predict/scan_frame_7.txt", "0 0.25 0.6 0.1 0.8 0.9")
    labels = write(tmp_path / "labels.csv", "file,b_lines\nscan,yes")
    figures, text = evaluate(labels, "--predictions", tmp_path / "predict", status=1)
    assert figures is None
    assert "no frame 7" in text
