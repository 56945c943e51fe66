"""`lusjax blines`"""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from lusjax.cli._shard import Shard, parse_shard
from lusjax.cli._shared import Config, Method, Results, Weights, finish_batch, load_detector
from lusjax.errors import SettingsError

if TYPE_CHECKING:
    from lusjax.sector import Sector

_RESULT = "B-lines {b_line_count}, pleura covered {percent_pleura:.0f}%, LUS score {lus_score}"


def command(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", help="DICOM, video, picture or RF files, or folders or zips of them."),
    ],
    out: Results,
    method: Method = None,
    weights: Weights = None,
    config: Config = None,
    sector: Annotated[
        str | None,
        Option(
            metavar="NUMBERS",
            help="The scan sector in pixels, if it is found wrongly: left,top,right,bottom of a rectangle, "
            "or x,y of a fan's top-left, top-right, bottom-left and bottom-right corners.",
        ),
    ] = None,
    exams: Annotated[
        Path | None,
        Option(
            metavar="TABLE", help="A CSV or .xlsx table of file, zone, exam, patient and visit, for totals."
        ),
    ] = None,
    zones: Annotated[
        int | None, Option(help="The exams' protocol: 6, 8, 12 or 28. By default, the smallest that fits.")
    ] = None,
    pseudonyms: Annotated[
        Path | None,
        Option(metavar="KEYFILE", help="Replace every name and visit, and keep the key in this CSV file."),
    ] = None,
    report: Annotated[bool, Option(help="Draw report.html, and each clip's worst frame.")] = True,
    video: Annotated[bool, Option("--video", help="Draw an annotated mp4 of each clip.")] = False,
    pixel_mm: Annotated[float | None, Option(help="A pixel's width, for files that state no scale.")] = None,
    rate: Annotated[
        float | None, Option(metavar="HZ", help="The frame rate, for files that state none.")
    ] = None,
    join_frames: Annotated[
        bool,
        Option(
            "--join-frames", help="Read numbered pictures, or a DICOM series of single frames, as one clip."
        ),
    ] = False,
    shard: Shard = "0/1",
) -> None:
    """Find the pleura, A-lines and B-lines in clips."""
    from lusjax.workflows.batch import Batch
    from lusjax.workflows.batch_blines import analyse_study

    SettingsError.unless(exams or zones is None, "--zones needs --exams")
    outcomes = analyse_study(
        inputs,
        out,
        load_detector(method, weights, config, _parse_sector(sector) if sector else None),
        report=report,
        video=video,
        key=pseudonyms,
        exams=exams,
        zones=zones,
        pixel_mm=pixel_mm,
        rate_hz=rate,
        join_frames=join_frames,
        shard=parse_shard(shard),
        run=Batch.run_as_command,
    )
    for line in _doubts([outcome.figures for outcome in outcomes]):
        print(line)
    finish_batch(outcomes, _describe, out, report)


def _describe(figures: Mapping[str, Any]) -> str:
    from lusjax.lines import AERATED

    parts = [_RESULT.format_map(figures)]
    if figures.get("finding") not in (None, AERATED):
        parts.append(f"part of it looks like {figures['finding']}")
    if doubts := figures.get("doubts"):
        parts.append(f"doubts: {', '.join(doubts)}")
    if rate_hz := figures.get("assumed_rate_hz"):
        parts.append(f"{rate_hz:g} frames a second assumed")
    return "; ".join(parts)


def _doubts(clips: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """What each doubt of the batch means, and how many clips have it."""
    from lusjax.lines import DOUBTS

    for code, meaning in DOUBTS.items():
        doubted = [clip for clip in clips if code in clip.get("doubts", ())]
        if doubted:
            rate_hz = doubted[0].get("assumed_rate_hz") if code == "assumed_rate" else None
            remedy = f" It is {rate_hz:g} frames a second; give the true one with --rate." if rate_hz else ""
            yield f"Clips with the doubt {code}: {len(doubted)}. {meaning}{remedy}"


def _parse_sector(text: str) -> "Sector":
    from lusjax.sector import Sector

    try:
        numbers = [float(number) for number in re.split(r"[,;\s]+", text.strip())]
    except ValueError:
        numbers = []
    if len(numbers) == 4:
        return Sector.rectangle(*numbers)
    if len(numbers) != 8:
        raise SettingsError(f"--sector takes 4 or 8 numbers with commas between, not {text!r}")
    top_left, top_right, bottom_left, bottom_right = zip(numbers[::2], numbers[1::2], strict=True)
    return Sector(top_left, top_right, bottom_left, bottom_right)
