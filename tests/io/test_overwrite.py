import os
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from matplotlib.figure import Figure
from PIL import Image

from lusjax.errors import LusjaxError
from lusjax.io.clips import read_clip
from lusjax.io.overwrite import require_replaceable, sealed_path
from lusjax.io.scans import read_scan, write_scan
from tests import clip_files
from tests.io.test_scans import SCAN

READERS = {
    "png": lambda path: Image.open(path).verify() is None,
    "svg": ElementTree.parse,
    "pdf": lambda path: b"%%EOF" in path.read_bytes()[-40:],
    "mp4": lambda path: len(read_clip(path).frames) == 3,
}


def draw(path, kind):
    if kind == "mp4":
        path.write_bytes(clip_files.video(np.zeros((3, 16, 16), np.uint8), "mp4", "h264"))
    else:
        Figure((1, 1)).savefig(path, format=kind)


@pytest.mark.parametrize("kind", READERS)
def test_only_our_own_unchanged_picture_is_replaceable(tmp_path, kind):
    path = tmp_path / f"a.{kind}"
    require_replaceable(path)
    draw(path, kind)
    with pytest.raises(LusjaxError, match="--force"):
        require_replaceable(path)
    require_replaceable(path, force=True)
    with sealed_path(path) as partial:
        draw(partial, kind)
    require_replaceable(path)
    assert READERS[kind](path)
    content = path.read_bytes()
    path.write_bytes(content[:60] + b"edit" + content[60:])
    with pytest.raises(LusjaxError, match="--force"):
        require_replaceable(path)


def test_a_link_is_followed(tmp_path):
    link, target = tmp_path / "link.h5", tmp_path / "store" / "scan"
    link.symlink_to(target)
    require_replaceable(link)
    write_scan(SCAN, link)
    assert link.is_symlink() and read_scan(target).data.shape == SCAN.data.shape
    require_replaceable(link)
    (tmp_path / "link.png").symlink_to(target)
    with pytest.raises(LusjaxError, match="--force"):
        require_replaceable(tmp_path / "link.png")
    with h5py.File(target, "r+") as file:
        del file["custom"]  # as zea would have written it
    with pytest.raises(LusjaxError, match="--force"):
        require_replaceable(link)


def test_force_replaces_only_files(tmp_path):
    (tmp_path / "folder.png").mkdir()
    os.mkfifo(tmp_path / "pipe.png")
    (tmp_path / "loop.png").symlink_to("loop.png")
    for path in tmp_path.iterdir():
        with pytest.raises(LusjaxError, match=r"not a regular file|form a loop"):
            require_replaceable(path, force=True)
