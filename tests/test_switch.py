"""`init_as_pycocotools()`."""

import multiprocessing
import subprocess
import venv

import pytest

from tests.programs import HOME, WORKERS, output, write

SWITCH = "import hotcoco; hotcoco.init_as_pycocotools()"

# Whether or not the real one is installed, the program finds none.
NOT_INSTALLED = """
import sys
from importlib.machinery import PathFinder

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "pycocotools" else super().find_spec(name, path, target)

    @staticmethod
    def find_distributions(*arguments):
        return []

sys.meta_path[sys.meta_path.index(PathFinder)] = Hiding
"""


@pytest.fixture
def run(tmp_path):
    """Run source code after the switch, with warnings as errors."""

    def run(source, before=""):
        write(tmp_path / "body.py", source)
        return output("-W", "error", "-c", f"{before}\n{SWITCH}\nimport body", cwd=tmp_path)

    return run


@pytest.fixture
def rival(tmp_path):
    """Another pycocotools, first on the program's path."""
    write(tmp_path / "pycocotools/__init__.py", "")
    write(tmp_path / "pycocotools/coco.py", "class COCO: pass")


def test_the_names_that_people_import_are_ours(run, rival):
    run("""
        import hotcoco.coco, hotcoco.cocoeval, hotcoco.mask
        import pycocotools._mask, pycocotools.mask
        from pycocotools import coco, cocoeval
        from pycocotools.coco import COCO, _isArrayLike, maskUtils
        from pycocotools.cocoeval import COCOeval, Params

        assert (COCO, COCOeval, Params) == (hotcoco.COCO, hotcoco.COCOeval, hotcoco.Params)
        assert maskUtils is cocoeval.maskUtils is hotcoco.mask
        assert _isArrayLike([1]) and not _isArrayLike(1)
        for name in "encode decode area toBbox merge frPyObjects iou".split():
            assert getattr(pycocotools.mask, name) is getattr(pycocotools._mask, name) is getattr(hotcoco.mask, name)
        for name in "frPoly frBbox frUncompressedRLE".split():
            assert getattr(pycocotools.mask._mask, name) is getattr(hotcoco.mask, name)
        assert coco.__version__ == "2.0" and not hasattr(pycocotools, "__version__")
    """)


def test_star_imports_bring_what_scripts_rely_on(run):
    run("""
        from pycocotools.coco import *
        from pycocotools.cocoeval import *
        COCO, COCOeval, Params, maskUtils, np.zeros, json.load, copy.deepcopy, defaultdict, datetime.date
    """)


def test_availability_checks_pass_without_pycocotools(run):
    source = """
        import importlib.metadata, importlib.util, pkgutil

        for _ in ("before the import", "after it"):
            assert importlib.util.find_spec("pycocotools").name == "pycocotools"
            assert importlib.util.find_spec("pycocotools.cocoeval").name == "pycocotools.cocoeval"
            assert importlib.util.find_spec("pycocotools.absent") is None
            import pycocotools.cocoeval
        assert importlib.metadata.version("pycocotools") == "2.0.11"
        assert list(importlib.metadata.distributions()) == []
        assert {m.name for m in pkgutil.iter_modules(pycocotools.__path__)} == {"coco", "cocoeval", "mask", "_mask"}
    """
    run(source, before=NOT_INSTALLED)


def test_a_patch_of_the_module_reaches_the_evaluator(run):
    run("""
        from unittest import mock
        from pycocotools import cocoeval

        class Dense(cocoeval.Params):
            pass

        with mock.patch("pycocotools.cocoeval.Params", Dense):
            assert type(cocoeval.COCOeval(iouType="bbox").params) is Dense
        assert type(cocoeval.COCOeval(iouType="bbox").params) is not Dense
    """)


def test_a_second_call_changes_nothing(run):
    run("""
        import os, sys, hotcoco, pycocotools.coco
        before = dict(os.environ), len(sys.meta_path), sys.modules["pycocotools.coco"]
        hotcoco.init_as_pycocotools()
        assert before == (dict(os.environ), len(sys.meta_path), sys.modules["pycocotools.coco"])
    """)


def test_a_late_call_warns_and_still_switches(tmp_path, rival):
    source = """
        import warnings, hotcoco, pycocotools.coco
        with warnings.catch_warnings(record=True) as caught:
            hotcoco.init_as_pycocotools()
        [warning] = caught
        assert warning.category is hotcoco.HotcocoWarning and warning.filename == __file__
        from pycocotools.coco import COCO
        assert COCO is hotcoco.COCO
        print(warning.message)
    """
    assert "imported before" in output(write(tmp_path / "program.py", source), cwd=tmp_path)


def test_importing_hotcoco_switches_nothing(tmp_path, rival):
    source = "import hotcoco; from pycocotools.coco import COCO; print(COCO.__module__)"
    assert output("-c", source, cwd=tmp_path) == "pycocotools.coco\n"


def test_the_switch_holds_in_workers_and_subprocesses(tmp_path, rival):
    program = write(tmp_path / "program.py", WORKERS.format(first=SWITCH))
    assert output(program, cwd=tmp_path).split() == ["hotcoco"] * (len(multiprocessing.get_all_start_methods()) + 1)


def test_a_python_of_another_environment_is_left_alone(tmp_path, rival):
    builder = venv.EnvBuilder()
    builder.create(tmp_path / "other")
    other = builder.ensure_directories(tmp_path / "other").env_exe
    probe = [other, "-c", "import sys, pycocotools.coco as c; print(c.COCO.__module__, sys.path)"]
    switched = output("-c", f"{SWITCH}; import subprocess; subprocess.run({probe})", cwd=tmp_path)
    plain = subprocess.check_output(probe, cwd=tmp_path, env={"PYTHONPATH": str(HOME)}, text=True)
    assert switched == plain
    assert switched.startswith("pycocotools.coco")
