"""`assert_same`, as a team with its own subclass and its own calls of `mask` uses it."""

import importlib
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from pycocotools import mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from hotcoco import InputError
from hotcoco.testing import assert_same
from tests.support.faults import search_path_with
from tests.support.programs import HOME, output, python, write
from tests.support.snippets import blocks_of

GT, BOXES, MASKS = (str(HOME / f"examples/{name}.json") for name in ("instances", "boxes", "masks"))
NO_PYCOCOTOOLS = """
    import sys
    if not any(type(finder).__name__ == "HotcocoFinder" for finder in sys.meta_path):
        sys.modules["pycocotools"] = None
"""


class Squared(COCOeval):
    def computeIoU(self, imgId, catId):
        ious = super().computeIoU(imgId, catId)
        return ious**2 if len(ious) else ious


class Misspelt(COCOeval):
    def computeIoU(self, imgId, catId):
        return self.parms


def undoing_the_switch():
    sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__name__ != "HotcocoFinder"]
    del sys.modules["pycocotools"]
    return importlib.import_module("pycocotools").__name__


def evaluated(results, iou_type="bbox", kind=COCOeval):
    truth = COCO(GT)
    evaluator = kind(truth, truth.loadRes(results), iou_type)
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator


def with_hotcoco_s_evaluator():
    class Own(importlib.import_module("hotcoco").COCOeval):
        pass

    return evaluated(BOXES, kind=Own).stats


def curves():
    evaluator = evaluated(BOXES)
    return {"eval": evaluator.eval, "records": evaluator.evalImgs, "stats": evaluator.stats}


def areas(size):
    return mask.area(mask.encode(np.ones((size, size, 2), np.uint8, order="F")))


def is_switched():
    return COCO.__module__.startswith("hotcoco")


def plant(fault, folder, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, search_path_with(fault, folder))))


def test_a_subclass_and_all_that_it_holds():
    assert_same(evaluated, MASKS, iou_type="segm", kind=Squared)


@pytest.mark.parametrize("is_recorded", [False, True])
@pytest.mark.parametrize(
    ("fault", "call", "message"),
    [
        ("mask", (areas, 4), r"areas\(\)\[0\]: pycocotools 2.0.11 has 16, hotcoco has 17"),
        ("matcher", (curves,), r"curves\(\)\['eval'\]\['precision'\]"),
    ],
)
def test_a_planted_fault_is_named(tmp_path, monkeypatch, fault, call, message, is_recorded):
    recorded = tmp_path / "answers/one.json" if is_recorded else None
    if is_recorded:
        with monkeypatch.context() as recording:
            recording.setenv("HOTCOCO_RECORD", "1")
            assert_same(*call, recorded=recorded)
        assert json.loads(recorded.read_text())["reference"] == {"pycocotools": "2.0.11"}
        assert recorded.stat().st_size < 40_000
    plant(fault, tmp_path, monkeypatch)
    with pytest.raises(AssertionError, match=message) as caught:
        assert_same(*call, recorded=recorded)
    assert ("record it again" in str(caught.value)) == is_recorded


def test_a_recorded_answer_needs_no_pycocotools(tmp_path, monkeypatch):
    recorded = tmp_path / "curves.json"
    with pytest.raises(FileNotFoundError, match="HOTCOCO_RECORD=1"):
        assert_same(curves, recorded=recorded)
    with monkeypatch.context() as recording:
        recording.setenv("HOTCOCO_RECORD", "1")
        assert_same(curves, recorded=recorded)
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "sitecustomize.py", NO_PYCOCOTOOLS).parent))
    assert_same(curves, recorded=recorded)
    with pytest.raises(ImportError, match=r"pip install pycocotools==2\.0\.11"):
        assert_same(curves)


def test_exceptions_are_compared_by_type():
    def raising(ours):
        raise (ours if is_switched() else LookupError)("anything")

    assert_same(lambda: COCO(GT).loadRes([{"image_id": 999, "bbox": [0, 0, 1, 1]}]))
    assert_same(raising, LookupError)
    with pytest.raises(AssertionError, match="raises LookupError, and hotcoco raises ValueError"):
        assert_same(raising, ValueError)
    with pytest.raises(AssertionError, match="returns, and hotcoco raises ZeroDivisionError"):
        assert_same(lambda: 1 / (not is_switched()))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (Path.cwd, "loads none of"),
        (with_hotcoco_s_evaluator, "calls hotcoco.cocoeval itself"),
        (lambda: print(areas(2)), "returns None"),
        (lambda: mask.arae([]), "fails by itself"),
        (lambda: curves()["evall"], "fails by itself"),
        (lambda: np.stack([areas(2), []]), "fails by itself"),
        (lambda: evaluated(BOXES, kind=Misspelt), "fails by itself"),
        (undoing_the_switch, "undoes hotcoco's switch of pycocotools"),
        (lambda: COCO("no such file.json"), "fails by itself"),
        (lambda: mask.encode(np.ones((2, 3), bool)), "hotcoco accepts .* but pycocotools 2.0.11 refuses"),
        (lambda: os._exit(0), "ended with status 0"),
    ],
)
def test_it_does_not_pass_with_nothing_checked(function, message):
    with pytest.raises(InputError, match=message):
        assert_same(function)


def test_a_failed_assertion_of_the_function_is_shown():
    def wrong():
        assert areas(2).sum() == 9

    with pytest.raises(InputError, match=r"AssertionError: assert np.uint64\(8\) == 9"):
        assert_same(wrong)


# Its last call shows that the two sides really have different libraries.
SCRIPT = f"""
    import collections, dataclasses, enum, functools, sys
    import hotcoco
    {{first}}
    import pycocotools.mask
    from hotcoco.testing import assert_same
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    Row = collections.namedtuple("Row", "name value")
    Kind = enum.Enum("Kind", "bbox segm")

    @dataclasses.dataclass(frozen=True)
    class Settings:
        kind: Kind = Kind.bbox
        limits: list = dataclasses.field(default_factory=lambda: [1, 5, 100])

    class Mine(COCOeval):
        def __init__(self, truth, settings):
            super().__init__(truth, truth.loadRes({BOXES!r}), settings.kind.name)
            self.params.maxDets = dataclasses.asdict(settings)["limits"]

        @property
        def first(self):
            return self.evalImgs[0]

    @functools.lru_cache
    def depth(count):
        return count and 1 + depth(count - 1)

    def make(scale):
        def score(truth, settings):
            evaluator = Mine(truth, settings)
            evaluator.evaluate()
            box = pycocotools.mask.frPyObjects([[0, 0, scale, 0, scale, depth(5)]], 9, 9)
            return Row("first", evaluator.first), box, {{{{"a", "b", "c"}}}}, settings
        return score

    assert_same(make(7), COCO({GT!r}), Settings())
    try:
        assert_same(lambda: (Mine.__base__.__module__, pycocotools.mask.area.__module__))
    except AssertionError as error:
        print(error)
"""
NOTEBOOK = "import sys; exec(sys.stdin.read(), {'__name__': '__main__'})"


@pytest.mark.parametrize(
    ("launcher", "first"),
    [
        (["script.py"], ""),
        (["script.py"], "hotcoco.init_as()"),
        (["-m", "hotcoco", "run", "-c", NOTEBOOK], ""),
    ],
    ids=["script", "switched script", "switched notebook"],
)
def test_from_a_program(tmp_path, launcher, first):
    script = write(tmp_path / "script.py", SCRIPT.format(first=first))
    printed = output(*launcher, cwd=tmp_path, input=script.read_text())
    assert "()[0]: pycocotools 2.0.11 has 'pycocotools.cocoeval', hotcoco has 'hotcoco.cocoeval'" in printed


def test_from_a_suite_that_switches_itself(tmp_path):
    source = """
        import hotcoco
        hotcoco.init_as()
        from hotcoco.testing import assert_same
        from pycocotools import mask

        def overlap(box):
            return mask.iou([box], [[0, 0, 2, 2]], [0])

        def test_overlap():
            assert_same(overlap, [1, 1, 2, 2])

        def test_owner():
            assert_same(lambda: mask.area.__module__)
    """
    write(tmp_path / "checks/test_team.py", source)
    finished = python("-m", "pytest", "-q", "--import-mode=importlib", "-p", "no:hypothesispytest", cwd=tmp_path)
    assert "1 failed, 1 passed" in finished.stdout
    assert "has 'pycocotools.mask', hotcoco has 'hotcoco.mask'" in finished.stdout


def test_a_library_in_the_place_of_pycocotools_is_no_reference():
    def replaced():
        import faster_coco_eval

        faster_coco_eval.init_as_pycocotools()
        return 1

    with pytest.raises(ImportError, match="resolves to faster_coco_eval"):
        assert_same(replaced)


def test_a_package_that_passes_on_to_hotcoco_is_no_reference(tmp_path):
    for module in ("coco", "cocoeval", "mask"):
        write(tmp_path / f"pycocotools/{module}.py", f"from hotcoco.{module} import *")
    write(tmp_path / "pycocotools/__init__.py", "")
    source = """
        from pycocotools import mask
        from hotcoco.testing import assert_same
        assert_same(lambda: mask.iou([[0, 0, 1, 1]], [[0, 0, 2, 2]], [0]))
    """
    write(tmp_path / "check.py", source)
    for launcher in ([], ["-m", "hotcoco", "run", "--verify"]):
        finished = python(*launcher, "check.py", cwd=tmp_path)
        assert finished.returncode and "resolves to hotcoco" in finished.stderr


def test_the_manuals_test_file_can_be_pasted(tmp_path):
    [source] = [block.code for block in blocks_of(HOME / "docs/parity.md") if "def test_" in block.code]
    write(tmp_path / "test_parity.py", source)
    shutil.copytree(HOME / "examples", tmp_path / "examples")
    command = "-m", "pytest", "-q", "-p", "no:hypothesispytest", "test_parity.py"
    assert "2 passed" in output(*command, cwd=tmp_path, variables={"HOTCOCO_RECORD": "1"})
    assert sorted(path.name for path in (tmp_path / "answers").iterdir()) == ["masks.json", "scores.json"]

    write(tmp_path / "without/sitecustomize.py", NO_PYCOCOTOOLS)
    [step] = re.findall(r"- run: (.*test_parity.py)", (HOME / "docs/parity.md").read_text(encoding="utf-8"))
    variables = {"PYTHONPATH": os.pathsep.join(map(str, [tmp_path / "without", HOME]))}
    assert "2 passed" in output("-m", *step.split(), "-p", "no:hypothesispytest", cwd=tmp_path, variables=variables)
