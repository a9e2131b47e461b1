"""Unmodified torchmetrics and torchvision programs give the same bits under `hotcoco run` as under `python`."""

import pickle
from pathlib import Path

from hotcoco.testing._difference import first_difference
from tests.support.programs import output, write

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


def test_the_switch_holds_in_the_ranks_of_torchrun(tmp_path):
    source = """
        import os, pathlib, pycocotools.coco
        pathlib.Path(os.environ["RANK"]).write_text(pycocotools.coco.COCO.__module__)
    """
    program = write(tmp_path / "train.py", source)
    torchrun = ("-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2")
    output(*RUN, *torchrun, program, cwd=tmp_path)
    assert [(tmp_path / rank).read_text() for rank in "01"] == ["hotcoco.coco"] * 2
