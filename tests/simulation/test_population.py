import numpy as np
import pytest

from lusjax.errors import SettingsError
from lusjax.settings import parse_settings
from lusjax.simulation.noise import Noise
from lusjax.simulation.population import Population


def column(subjects, name):
    return np.array([subject.parameters[name] for subject in subjects])


def test_draws_cover_the_ranges():
    subjects = [Population().draw(Noise(0), index) for index in range(300)]
    depths_m = column(subjects, "pleura_depth_m")
    assert 0.01 <= depths_m.min() < 0.011 and 0.029 < depths_m.max() <= 0.03
    assert set(column(subjects, "foam_model")) == {"voronoi", "field", "bubbles"}
    assert column(subjects, "patchy").mean() == pytest.approx(0.5, abs=0.1)
    assert (column(subjects, "tilt_deg") == 0).mean() == pytest.approx(0.2, abs=0.08)
    assert len({subject.seed for subject in subjects}) == 300
    for name in ("pleura_depth_m", "focus_error_m", "alveolus_m", "patchy", "vessels"):
        assert abs(np.corrcoef(column(subjects, "aeration_percent"), column(subjects, name))[0, 1]) < 0.2


@pytest.mark.parametrize("seed", range(3))
def test_a_few_scans_cover_the_aerations_evenly(seed):
    subjects = [Population().draw(Noise(seed), index) for index in range(25)]
    counts, _ = np.histogram(column(subjects, "aeration_percent"), bins=5, range=(10, 90))
    assert counts.sum() == 25 and counts.min() >= 4


def test_parameters_describe_the_anatomy():
    anatomy, seed, focus_error_m, parameters = Population().draw(Noise(4), 7, slide_m=0.01)
    assert parameters == Population().draw(Noise(4), 7, slide_m=0.01).parameters
    assert (seed, focus_error_m) == (parameters["anatomy_seed"], parameters["focus_error_m"])
    assert (anatomy.wall.tilt_deg, anatomy.foam.model) == (parameters["tilt_deg"], parameters["foam_model"])


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"aeration_percent": [5, 190]}, "aeration is 190"),
        ({"pleura_depth_m": [10, 30]}, "pleura_depth_m is 10"),
        ({"skin_m": [2e-3, 1e-3]}, r"skin_m is \[0.002, 0.001\]"),
        ({"septum_m": [8e-6, 80e-6]}, "septum_m is 8e-05"),
        ({"focus_error_m": [-0.02, 0]}, "could put the focus"),
        ({"foam_models": []}, "foam_models is empty"),
        ({"patchy_share": 50}, "patchy_share is 50"),
    ],
)
def test_a_range_that_could_fail_later_is_refused_now(values, message):
    with pytest.raises(SettingsError, match=message):
        parse_settings(Population, values)
