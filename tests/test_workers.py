import os

import pytest

import lusjax
from lusjax import workers
from lusjax.errors import LusjaxError
from lusjax.workflows.batch import Batch
from tests import studies


@pytest.fixture(autouse=True)
def two_workers(monkeypatch):
    monkeypatch.setattr(workers, "_workers_for", lambda shares: 2)


@pytest.mark.slow
def test_a_study_that_is_shared_out_gives_the_same_files(tmp_path):
    clips = studies.write_clips(tmp_path / "clips", {"a.dcm": 0, "b.dcm": 3, "cut.dcm": None, "d/b.dcm": 1})
    for name, run in {"alone": Batch.run, "shared": Batch.run_as_command}.items():
        lusjax.analyse_study([clips], tmp_path / name, lusjax.Detector(), run=run)

    def rows(name):
        return [
            row | {"b_line_evidence": row["b_line_evidence"][:5]}
            for row in studies.table(tmp_path / name / "summary.csv")
        ]

    def files(name):
        return sorted(path.relative_to(tmp_path / name) for path in (tmp_path / name).rglob("*.*"))

    assert rows("shared") == rows("alone") and files("shared") == files("alone")
    assert [row["status"] for row in rows("shared")] == ["ok", "ok", "failed", "ok"]


def test_a_worker_that_dies_gives_a_clear_error():
    with pytest.raises(LusjaxError, match="want of memory"):
        list(workers.each_in_processes(os._exit, [1, 1]))
