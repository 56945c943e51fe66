from collections import Counter

from lusjax.evaluation.labels import read_labels
from lusjax.evaluation.pairing import pair_labels


def paired(folder, table):
    return pair_labels(read_labels(folder / table), [path.name for path in (folder / "clips").iterdir()])


def test_covid_blues_labels_are_read_as_published(real_data):
    study = paired(real_data / "covid-blues", "severity.csv")
    assert Counter(label.has_b_lines for (label,) in study.labels.values()) == {True: 107, False: 64}
    assert len(set(study.patients.values())) == 31


def test_pocus_labels_are_read_as_published(real_data):
    study = paired(real_data / "pocus", "labels.csv")
    assert Counter(label.has_b_lines for (label,) in study.labels.values()) == {True: 9, False: 25}
    assert sorted(Counter(study.patients.values()).values())[-3:] == [1, 6, 6]
