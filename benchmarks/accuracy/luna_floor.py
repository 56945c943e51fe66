"""What a 3-D lung's echo can tell of its air, with no chest wall and no noise: the floor under LUNA's error.

    python -m benchmarks luna_floor LUNGS DATA [POWERS.npz]

LUNGS holds the solved lungs of the 3-D data sets in DATA. Each lung's answer is heard as a probe hears it:
within the aperture's angles, summed over an elevation beam, in the pulse's band. A Gaussian process reads the
aeration from the levels of its mirror echo and its diffuse one. Each lung is scored by a reader that has not
met it. A better reader might do better, so the floor is an estimate and no bound. POWERS keeps the levels.
"""

import sys
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

from lusjax.evaluation.output import format_rows
from lusjax.io.datasets import dataset_folders, open_dataset
from lusjax.io.lungs import kept_answer
from lusjax.settings import stored_settings
from lusjax.simulation.anatomy.tile import HEIGHT_WAVELENGTHS, SPAN_WAVELENGTHS
from lusjax.simulation.recipe import DatasetSettings
from lusjax.workers import map_in_processes
from lusjax.workflows.dataset import _plan

WIDEST_SINE = 0.4  # of the waves that are sent and heard
BEAM_WAVELENGTHS = 5.0  # the elevation beam's height at -6 dB, there and back
BANDS = 0.7, 0.9, 1.1, 1.3  # centres, over the probe's
SPANS_PERIODS = -4, 0, 3, 6, 10, 18, 32, 50  # edges, from the mirror echo
PARTS = 4  # of a tile's width, each with its own levels
FOLDS = 10
TRAITS = "aeration_percent", "flooded_share", "roughness_m", "alveolus_m", "patchy"


def powers(lungs: Path, job: tuple[DatasetSettings, int]) -> tuple[np.ndarray, list[float]]:
    """Of one lung's [mirror or diffuse, part, band, span], over what was sent; and its `TRAITS`."""
    plan, parameters = _plan(*job, partial(kept_answer, lungs)), job[0].subject(job[1]).parameters
    answer, runs = np.asarray(plan.lung()), plan.solver.runs
    count, samples, bins, places = answer.shape
    beam = 0.5 ** ((2 * (np.arange(bins) / bins - 0.5) * HEIGHT_WAVELENGTHS / BEAM_WAVELENGTHS) ** 2)
    harmonics = np.fft.fftfreq(count, 1 / count)
    heard = np.abs(harmonics) <= WIDEST_SINE * SPAN_WAVELENGTHS
    waves = np.exp(2j * np.pi * np.outer(harmonics[heard], np.arange(count)) / count)
    summed = np.einsum("rtbp,b->rtp", answer, beam / beam.sum()).reshape(count, samples, -1, count)
    fields = np.fft.ifft(np.fft.fft(np.tensordot(waves, summed, 1)) * heard) * waves.conj()[:, None, None]
    mirror = np.broadcast_to(fields.mean(axis=3, keepdims=True), fields.shape)

    step_periods = runs.every / runs.steps_a_period
    frequencies = np.fft.fftfreq(2 * samples, step_periods)
    sent = np.fft.fft(runs.pulse(np.arange(samples) * runs.every), 2 * samples)
    spectra = np.fft.fft(np.stack([mirror, fields - mirror]), 2 * samples, axis=2)
    levels = []
    for centre in BANDS:
        band = np.exp(-(((frequencies - centre) / 0.15) ** 2)) * sent.conj() / (np.abs(sent) ** 2 + 1e-9)
        echoes = np.fft.ifft(spectra * band[:, None, None], axis=2)
        levels.append((np.abs(echoes) ** 2).mean(axis=1).reshape(2, -1, PARTS, places // PARTS).mean(axis=3))
    levels = np.array(levels)  # [band, kind, time, part]
    peak = levels[:, 0].sum(axis=(0, 2)).argmax()
    edges = np.rint(np.subtract(SPANS_PERIODS, SPANS_PERIODS[0]) / step_periods).astype(int)
    from_start = np.roll(levels, -peak - round(SPANS_PERIODS[0] / step_periods), axis=2)
    spans = np.add.reduceat(from_start, edges, axis=2)[:, :, :-1] * step_periods
    return spans.transpose(1, 3, 0, 2), [float(parameters[name]) for name in TRAITS]


def cues(levels: np.ndarray, range_db: float, *, own_level: bool = True) -> np.ndarray:
    """The parts' mean levels in logarithms, and their mean logarithms, to `range_db` under the mirror."""
    mirror = levels[:, :1].sum(axis=4, keepdims=True).mean(axis=2, keepdims=True)
    relative = levels / mirror + 10 ** (-range_db / 10)
    parts = [np.log(relative.mean(axis=2)), np.log(relative[:, 1]).mean(axis=1)]
    parts += [np.log(mirror)] * own_level
    return np.concatenate([part.reshape(len(levels), -1) for part in parts], axis=1)


def read(features: np.ndarray, percents: np.ndarray) -> np.ndarray:
    """Each lung's percent, from a Gaussian process whose scales were chosen, and fitted, on other lungs."""
    scaled = (features - features.mean(axis=0)) / (features.std(axis=0) + 1e-3)
    distances, found = cdist(scaled, scaled) / np.sqrt(scaled.shape[1]), np.zeros(len(percents))
    for fold in range(FOLDS):
        others = np.arange(len(percents)) % FOLDS != fold
        centred, fits = percents[others] - percents[others].mean(), []
        for reach, noise in product((0.5, 1, 2, 4, 8), (1e-3, 1e-2, 1e-1)):
            kernel = (1 + distances / reach) * np.exp(-distances / reach)
            inverse = np.linalg.inv(kernel[others][:, others] + noise * np.eye(others.sum()))
            left_out_error = np.abs(inverse @ centred / np.diag(inverse)).mean()
            fits.append((left_out_error, kernel[~others][:, others] @ inverse @ centred))
        found[~others] = percents[others].mean() + min(fits, key=lambda fit: fit[0])[1]
    return found.clip(0, 100)


def lung_jobs(data: Path) -> list[tuple[DatasetSettings, int]]:
    jobs = []
    for dataset in map(open_dataset, dataset_folders(data)):
        settings = stored_settings(DatasetSettings(), dataset.settings)
        firsts = [int(path.stem) for path in dataset.paths() if int(path.stem) % settings.scans_a_lung == 0]
        jobs += [(settings, index) for index in firsts if settings.dimensions == 3]
    return jobs


def main(lungs: Path, data: Path, kept: Path | None = None) -> None:
    if kept and kept.exists():
        levels, traits = np.load(kept).values()
    else:
        found = map_in_processes(partial(powers, lungs), lung_jobs(data), least=32)
        levels, traits = map(np.array, zip(*found, strict=True))
    if kept:
        np.savez(kept, levels, traits)
    percents, flooded, roughness_m = traits.T[:3]
    usual = (percents >= 10) & (percents <= 90)
    groups = {
        "10-90% air": usual,
        "under half": usual & (percents < 50),
        "over half": usual & (percents >= 50),
        "smooth": usual & (roughness_m == 0),
        "rough": usual & (roughness_m > 0),
        "thickened": usual & (flooded == 0),
        "flooded": usual & (flooded > 0),
    }
    readers = {
        "all that is heard": cues(levels, 80),
        "without the echo's own strength": cues(levels, 80, own_level=False),
        "and only to 50 dB under the mirror": cues(levels, 50, own_level=False),
        "and only to 35 dB": cues(levels, 35, own_level=False),
        "to 50 dB, in one band": cues(levels[:, :, :, 1:2], 50, own_level=False),
        "to 50 dB, with no ringing": cues(levels[..., :2], 50, own_level=False),
    }
    found = {name: read(features, percents) for name, features in readers.items()}
    found["all, and told the alveolar size"] = read(np.c_[cues(levels, 80), traits[:, [3] * 8]], percents)
    found["a constant"] = np.full(len(percents), percents.mean())
    table = [["reader", *groups], ["lungs", *(str(chosen.sum()) for chosen in groups.values())]]
    for name, answers in found.items():
        table.append([name, *(f"{np.abs(answers - percents)[each].mean():.1f}" for each in groups.values())])
    print(format_rows(table))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
