"""How often the 95% interval of the ICC holds the true value, for simulated raters.

python -m benchmarks.agreement_intervals
"""

import numpy as np

from lusjax.lines import MOST_LINES
from lusjax.metrics.agreement import icc
from lusjax.metrics.bootstrap import bootstrap

CLIPS_A_PATIENT, STUDIES, RESAMPLES = 8, 200, 400


def simulate_counts(patients: int, random: np.random.Generator) -> np.ndarray:
    """Two raters' counts. A patient's clips share their severity, and each rater's bias."""
    severity = random.gamma(2, 1.5, (patients, 1, 1))
    truth = random.poisson(severity, (patients, CLIPS_A_PATIENT, 1))
    errors = random.normal(0, 0.7, (patients, 1, 2)) + random.normal(0, 1, (patients, CLIPS_A_PATIENT, 2))
    return np.clip(np.round(truth + errors), 0, MOST_LINES).reshape(-1, 2)


def holds(truth: float, counts: np.ndarray, groups: np.ndarray) -> bool:
    estimates = bootstrap(lambda i: {"icc": icc(counts[i])}, groups.tolist(), RESAMPLES, expanded=True)
    low, high = estimates["icc"].interval_95
    return low <= truth <= high


def main() -> None:
    random = np.random.default_rng(0)
    truth = icc(simulate_counts(100_000, random))
    print(f"True ICC {truth:.3f}; {STUDIES} studies of each size")
    for patients in (5, 10, 30):
        clips = np.arange(patients * CLIPS_A_PATIENT)
        studies = [simulate_counts(patients, random) for _ in range(STUDIES)]
        by_patient, by_clip = (
            np.mean([holds(truth, counts, groups) for counts in studies])
            for groups in (clips // CLIPS_A_PATIENT, clips)
        )
        print(f"{patients} patients: {by_patient:.0%} by patient, against {by_clip:.0%} by clip")


if __name__ == "__main__":
    main()
