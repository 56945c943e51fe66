import pytest

from lusjax.io.clips import read_clip


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "IM0001").write_bytes(content)
        return read_clip(tmp_path / "IM0001")

    return read
