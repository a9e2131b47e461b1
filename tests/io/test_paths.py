"""Paths as Windows spells them."""

import os

import pytest

from hotcoco import evaluate, io
from tests.support.yolo import LEFT, RIGHT, labelled, put


def test_a_file_for_one_class_is_named_with_slashes(tmp_path):
    put(tmp_path, {"found/Task1_hen.txt": "a .9 0 0 4 0 4 2 0 2", "truth/a.txt": "0 0 4 0 4 2 0 2 hen 0"})
    found = f"{tmp_path.as_posix()}/found/Task1_hen.txt"
    assert evaluate(tmp_path / "truth", found, protocol="dota").stats["AP"] == pytest.approx(1)


@pytest.mark.skipif(os.name != "nt", reason="only Windows has drives")
@pytest.mark.parametrize("split", ["val.txt", '["{0}/images/val", "{1}/images/val"]'])
def test_a_split_on_two_drives(tmp_path, split):
    put(tmp_path, labelled({"a.jpg": LEFT}, "old/images/val") | labelled({"b.jpg": RIGHT}, "new/images/val"))
    old = (tmp_path / "old").as_posix()
    new = f"//./{(tmp_path / 'new').as_posix()}"  # This spelling counts as another drive.
    listed = f"{old}/images/val/a.jpg\n{new}/images/val/b.jpg"
    put(tmp_path, {"val.txt": listed, "data.yaml": f"val: {split.format(old, new)}\nnames: [hen]"})
    put(tmp_path, {"found/a.txt": f"{LEFT} .9", "found/b.txt": f"{RIGHT} .9"})
    assert sorted(io.read(tmp_path / "data.yaml").images) == ["a", "b"]
    assert evaluate(tmp_path / "data.yaml", tmp_path / "found").stats["AP"] == pytest.approx(1)
