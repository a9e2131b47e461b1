"""Unmodified torchmetrics and torchvision programs give the same bits under `hotcoco run` as under `python`."""

import pickle
import re
from pathlib import Path

import pytest

from hotcoco.testing._difference import first_difference
from tests.support.programs import output, python, write

FRAMEWORKS = Path(__file__).parent / "frameworks"
RUN = ("-m", "hotcoco", "run")


def same_both_ways(program, folder):
    """What the program saved, once both runs are known to agree and to have used their own library."""
    saved = {}
    for library, launcher in (("pycocotools", ()), ("hotcoco", RUN)):
        output(*launcher, FRAMEWORKS / program, "saved.pickle", cwd=folder)
        modules, saved[library] = pickle.loads((folder / "saved.pickle").read_bytes())
        assert {module.partition(".")[0] for module in modules} == {library}
    difference = first_difference(saved["pycocotools"], saved["hotcoco"])
    assert difference is None, difference.describe(program)
    return saved["hotcoco"]


def test_torchmetrics_mean_average_precision(tmp_path):
    computed = same_both_ways("mean_average_precision.py", tmp_path)
    for iou_type in ("bbox", "segm"):
        scores = computed[iou_type, "macro"]
        assert 0 < scores["map"] < 1
        assert scores["map_per_class"].shape == (4,)
        assert any(len(table) for table in scores["ious"].values())


def test_torchvision_coco_detection_in_workers(tmp_path):
    targets = same_both_ways("coco_detection.py", tmp_path)
    assert targets[0][1]["iscrowd"] == 1
    assert targets[-2]["masks"].sum(axis=(1, 2))[1] == 45


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_the_reference_loop_is_verified_with_its_workers(tmp_path, start_method):
    finished = python(*RUN, "--verify", FRAMEWORKS / "reference_loop.py", start_method, cwd=tmp_path)
    assert finished.returncode == 0, finished.stderr
    assert "0 different, in 3 processes" in finished.stderr
    counts = {call: int(count) for call, count in re.findall(r"^  (\S+) +(\d+)$", finished.stderr, re.MULTILINE)}
    assert counts.pop("COCOeval.computeIoU") > 10
    objects = int(finished.stdout.split()[-1])
    stages = {"COCOeval.evaluate": 4, "COCOeval.accumulate": 2, "COCOeval.summarize": 2}
    assert counts == stages | {f"mask.{name}": objects for name in ("frPyObjects", "decode", "encode")}
    unchecked = [line.split(":")[0].strip() for line in finished.stderr.partition("Not checked:\n")[2].splitlines()]
    assert unchecked == ["COCO's reading, queries and loadRes", "Squared.computeIoU"]


def test_the_switch_holds_in_the_ranks_of_torchrun(tmp_path):
    source = """
        import os, pathlib, pycocotools.coco
        pathlib.Path(os.environ["RANK"]).write_text(pycocotools.coco.COCO.__module__)
    """
    program = write(tmp_path / "train.py", source)
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")
    output(*RUN, *torchrun, program, cwd=tmp_path)
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["hotcoco.coco"] * 2
