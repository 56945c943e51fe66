"""Fine-tune LUNA on scans that have only a measured percent aeration."""

from dataclasses import asdict, astuple, replace
from pathlib import Path
from statistics import mode

import numpy as np

from lusjax.aeration.augmentation import Augmentation
from lusjax.aeration.domain import Domain, Seen, heights_of
from lusjax.aeration.estimator import standard_bmode
from lusjax.aeration.sequence import Sequence
from lusjax.aeration.training.examples import seen_in, window_arrays
from lusjax.aeration.training.luna import LunaExample, fine_tuning_task
from lusjax.aeration.weights import bundled, estimator_of, unbundled
from lusjax.aeration.window import EchoWindow
from lusjax.errors import LusjaxError
from lusjax.io.percents import read_percents
from lusjax.io.scans import read_scan
from lusjax.io.weights import Weights
from lusjax.training.prepared import Prepared, content_hash
from lusjax.training.task import OnFailure, Task

_HELD_OUT_EVERY = 4
_MARGIN = 1.25  # scans are accepted up to this many times the distance of the most unusual one here
_ANY = (-1.0, 1.0)


def percents_task(
    bundle: Weights,
    paths: dict[str, Path],
    labels: Path,
    augmentation: Augmentation,
    seed: int,
    on_failure: OnFailure,
    run: Path | None = None,
) -> Task:
    """The task of fine-tuning `bundle` on those of the scans at `paths` that the table `labels` names.

    Every fourth scan in order of aeration is held out, to choose the epoch and to size the interval. The
    result accepts the sequence and the echoes of these scans, whatever those of the parent were.
    """
    estimator, (parent, wall) = estimator_of(bundle), unbundled(bundle)
    percents, old, settings = read_percents(labels, paths), estimator.domain, estimator.network.settings

    def prepare(path: Path) -> tuple:
        scan = read_scan(path)
        found = Sequence.of(standard_bmode(scan, estimator.wall.network.settings)[0])
        prepared = replace(estimator, domain=Domain(found, _ANY, _ANY)).prepare(scan)
        depth_m = float(np.median(prepared.echo_m))
        return (depth_m, scan.transmits.focus_m[0] - depth_m, *astuple(found)), *window_arrays(
            prepared.window
        )

    percent_of = {paths[name]: percents[name] for name in sorted(percents, key=lambda n: (percents[n], n))}
    windows = Prepared(
        list(percent_of),
        prepare=prepare,
        build=lambda outline, *window: (seen_in(*outline.tolist()), EchoWindow(*window)),
        how=(bundle.hash, EchoWindow._fields),
        run=run,
        on_failure=on_failure,
    )
    labelled, examples, scans = [], [], list[Seen]()
    for path, digest, (seen, window) in zip(windows.paths, windows.hashes, windows, strict=True):
        try:
            if scans and not settings.receivers:
                Domain(scans[0].sequence, _ANY, _ANY).check_sequence(seen.sequence)
        except LusjaxError as error:
            on_failure(LusjaxError(f"{path}: {error}"))
            continue
        labelled.append((digest, percent_of[path]))
        scans.append(seen)
        examples.append(LunaExample(window, np.array(percent_of[path] / 100, np.float32)))
    if len(examples) < _HELD_OUT_EVERY:
        raise LusjaxError(
            f"{labels.name}: {len(examples)} of its scans can be used; the least is {_HELD_OUT_EVERY}"
        )
    scans += map(Seen, [scans[0].sequence] * 2, old.pleura_depth_m, old.focus_error_m)
    domain = Domain.of(scans, any_probe=bool(settings.receivers), any_pulse=settings.features.equalise)
    if settings.elevation:
        domain = replace(domain, height_wavelengths=heights_of(each.window for each in examples))
    kinds = [estimator.kind(each.window) for each in examples]
    # For a kind of scan that the parent has not met, start from its 3-D calibration if it has one.
    like = mode(kinds) if mode(kinds) in estimator.calibrations else max(estimator.calibrations)
    usual = {}
    if known := estimator.usual.get(like):
        furthest = max(np.median(known.distances(estimator.read(each.window).summary)) for each in examples)
        usual = dict.fromkeys(kinds, known.reaching(max(_MARGIN * float(furthest), 1)))
    validation = examples[_HELD_OUT_EVERY // 2 :: _HELD_OUT_EVERY]
    del examples[_HELD_OUT_EVERY // 2 :: _HELD_OUT_EVERY]

    task = fine_tuning_task(
        estimator.network, parent, estimator.calibrations[like], examples, validation, augmentation, seed
    )
    facts = {
        "domain": asdict(domain),
        "fine_tuned": {"from": bundle.hash, **task.data},
    }
    data = {**task.data, "scans_and_labels": content_hash(labelled)}
    return replace(
        task, data=data, finish=lambda weights: bundled(task.finish(weights), wall, usual, **facts)
    )
