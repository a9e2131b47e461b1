"""`hotcoco run --verify`: what it repeats, what it says of the rest, and its exit status."""

import multiprocessing
import re

import pytest

from tests.support.faults import search_path_with
from tests.support.programs import HOME, python, write

HEAD = f"""
    import contextlib, io, json, multiprocessing, sys
    import numpy as np
    from pycocotools import mask
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    def scored(kind=COCOeval, iou_type="bbox", gt="instances", dt="boxes"):
        truth = COCO({str(HOME)!r} + f"/examples/{{gt}}.json")
        evaluator = kind(truth, truth.loadRes({str(HOME)!r} + f"/examples/{{dt}}.json"), iou_type)
        evaluator.evaluate()  # The evaluation.
        evaluator.accumulate()
        evaluator.summarize()
        return evaluator

    def area(size):
        return int(mask.area(mask.encode(np.ones((size, size), np.uint8, order="F"))))  # The area.
"""


def verified(folder, body, fault=None, head=HEAD):
    program = write(folder / "program.py", f"{head}\n    if __name__ == '__main__':\n{body}")
    search_path = [HOME] if fault is None else search_path_with(fault, folder)
    return python("-m", "hotcoco", "run", "--verify", program, cwd=folder, search_path=search_path)


def identical(finished):
    return {call: int(count) for call, count in re.findall(r"^  (\S+) +(\d+)$", finished.stderr, re.MULTILINE)}


def line_of(text):
    return f"program.py:{HEAD[: HEAD.index(text)].count(chr(10)) + 1}"


def test_every_kind_of_call_is_repeated(tmp_path):
    body = """
        from hotcoco._compat.lazy import LazyValue, unmaterialized
        evaluator = scored()
        assert unmaterialized(evaluator, "evalImgs", LazyValue) and unmaterialized(evaluator.cocoGt, "anns", LazyValue)
        scored(iou_type="segm", dt="masks"), scored(iou_type="keypoints", gt="people", dt="poses")
        truth = evaluator.cocoGt
        truth.annToMask(truth.loadAnns(truth.getAnnIds())[0])
        print("area", area(4))
    """
    finished = verified(tmp_path, body)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.endswith("area 16\n")
    assert "pycocotools 2.0.11: 12 identical, 0 different, in 1 process\n" in finished.stderr
    stages = {f"COCOeval.{name}": 3 for name in ("evaluate", "accumulate", "summarize")}
    assert identical(finished) == stages | {"COCO.annToMask": 1, "mask.area": 1, "mask.encode": 1}


@pytest.mark.parametrize(
    ("fault", "place", "message"),
    [
        ("mask", f"{line_of('# The area')}: mask.area (2 calls)", "result: pycocotools has 16, hotcoco has 17"),
        ("matcher", f"{line_of('# The evaluation')}: COCOeval.evaluate (1 call)", "image "),
    ],
)
def test_a_planted_fault_is_named(tmp_path, fault, place, message):
    finished = verified(tmp_path, "        scored(), print('area', area(4), area(2))", fault)
    assert finished.returncode == 1
    assert re.search(rf"Different:\n.*{re.escape(place)}\n +{re.escape(message)}", finished.stderr, re.DOTALL)
    assert finished.stdout.endswith("area 17 5\n" if fault == "mask" else "area 16 4\n")


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_workers_count(tmp_path, method):
    body = f"""
        mask.toBbox([])
        with multiprocessing.get_context({method!r}).Pool(1) as pool:
            pool.map(area, [1, 2, 3])
            pool.apply(mask.toBbox, [[]])
        mask.toBbox([])
    """
    finished = verified(tmp_path, body, "mask")
    assert finished.returncode == 1
    assert "6 identical, 3 different, in 2 processes" in finished.stderr
    assert identical(finished) == {"mask.encode": 3, "mask.toBbox": 3}


OVERRIDES = """
    class Squared(COCOeval):
        def computeIoU(self, imgId, catId):
            ious = super().computeIoU(imgId, catId)
            return ious**2 if len(ious) else ious

    class Strict(COCOeval):
        def evaluateImg(self, *cell):
            return None

    class NoCrowds(COCOeval):
        def _prepare(self):
            super()._prepare()
            for cell in self._gts.values():
                for each in cell:
                    each["iscrowd"] = each["ignore"] = 0

    class Own(COCOeval):
        def evaluate(self):
            self._prepare()
            params = self._paramsEval = self.params
            self.ious = {(i, c): self.computeIoU(i, c) for i in params.imgIds for c in params.catIds}
            cells = [(i, c, a) for c in params.catIds for a in params.areaRng for i in params.imgIds]
            self.evalImgs = [self.evaluateImg(*cell, 100) for cell in cells]
"""


@pytest.mark.parametrize(
    ("override", "calls"),
    [
        ("Squared.computeIoU", {"evaluate": 1, "computeIoU": 21}),
        ("Strict.evaluateImg", {"evaluate": 1}),
        ("NoCrowds._prepare", {"evaluate": 1}),
        ("Own.evaluate", {"computeIoU": 21, "evaluateImg": 84}),
    ],
)
def test_an_override_is_named_and_the_other_stages_are_checked(tmp_path, override, calls):
    finished = verified(tmp_path, f"        scored({override.partition('.')[0]})", head=HEAD + OVERRIDES)
    assert finished.returncode == 0, finished.stderr
    assert re.findall(r"  (\S+): the program overrides it", finished.stderr) == [override]
    calls = calls | {"accumulate": 1, "summarize": 1}
    assert identical(finished) == {f"COCOeval.{name}": count for name, count in calls.items()}


def test_the_matcher_is_checked_behind_an_override(tmp_path):
    finished = verified(tmp_path, "        scored(Squared)", "matcher", HEAD + OVERRIDES)
    assert finished.returncode == 1
    assert "COCOeval.evaluate (1 call)" in finished.stderr


def test_refusals(tmp_path):
    body = """
        mask.encode(np.ones((2, 3), bool))
        with contextlib.suppress(TypeError):
            mask.frPyObjects([1, 2, 3], 4, 4)
        with contextlib.suppress(ValueError):
            mask.frPyObjects([[0, 0, 1, 1, 2, float("nan")]], 4, 4)
        mask.merge(each for each in [])
    """
    finished = verified(tmp_path, body)
    assert finished.returncode == 0, finished.stderr
    assert identical(finished) == {"mask.frPyObjects": 1}
    accepted, unchecked = finished.stderr.partition("which is no difference:")[2].split("Not checked:")
    assert "mask.encode (1 call)\n    ValueError" in accepted
    assert "run out of memory" in unchecked
    assert "mask.merge (1 call)\n    its input could not be copied" in unchecked


def test_what_only_hotcoco_refuses_is_a_difference(tmp_path):
    body = """
        with contextlib.suppress(ValueError):
            mask.area({"size": [1, 1], "counts": b"05"})
    """
    finished = verified(tmp_path, body)
    assert finished.returncode == 1
    assert "pycocotools returns, and hotcoco raises ValueError" in finished.stderr


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        ("pass", 2, "Nothing was checked"),
        ("import faster_coco_eval as f; scored(lambda *a: f.COCOeval_faster(*a))", 2, "faster_coco_eval: only"),
        ("area(2); sys.exit(7)", 7, "2 identical"),
    ],
)
def test_exit_statuses(tmp_path, body, status, message):
    finished = verified(tmp_path, f"        {body}")
    assert finished.returncode == status
    assert message in finished.stderr


def test_without_pycocotools_the_program_does_not_start(tmp_path):
    write(tmp_path / "sitecustomize.py", "import sys; sys.modules['pycocotools'] = None")
    finished = python("-m", "hotcoco", "run", "--verify", "-c", "print(1)", cwd=tmp_path, search_path=[tmp_path, HOME])
    assert (finished.returncode, finished.stdout) == (2, "")
    assert "pip install pycocotools" in finished.stderr
