"""`init_as_pycocotools()` and `init_as()`."""

import importlib.machinery
import multiprocessing
import shutil
import subprocess
import venv

import pytest

from tests.support.programs import HOME, WORKERS, output, python, write

SWITCH = "import hotcoco; hotcoco.init_as_pycocotools()"

# Whether or not the real one is installed, the program finds none.
NOT_INSTALLED = """
import sys
from importlib.machinery import PathFinder

hidden = "pycocotools faster_coco_eval xtcocotools lvis panopticapi".split()

class Hiding(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name in hidden else super().find_spec(name, path, target)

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
        modules = {"coco", "cocoeval", "mask", "_mask", "ytvos", "ytvoseval"}
        assert {m.name for m in pkgutil.iter_modules(pycocotools.__path__)} == modules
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


def test_init_as_switches_the_named_packages_here_and_in_children(tmp_path):
    for package in ("lvis", "panopticapi"):
        write(tmp_path / package / "__init__.py", "")
    source = """
        import subprocess, sys, hotcoco
        hotcoco.init_as("lvis")
        hotcoco.init_as_pycocotools()
        probe = "import lvis, panopticapi, pycocotools as p; print([m.__doc__ is None for m in (lvis, panopticapi, p)])"
        subprocess.run([sys.executable, "-c", probe])
        exec(probe)
    """
    assert output(write(tmp_path / "program.py", source), cwd=tmp_path) == "[False, True, False]\n" * 2


def test_an_unknown_package_is_refused_before_anything_changes():
    import hotcoco

    with pytest.raises(hotcoco.InputError, match=r"'scipy'\. Choose from pycocotools, faster_coco_eval"):
        hotcoco.init_as("lvis", "scipy")
    assert not hotcoco._compat.switch.finder.switched()


def test_every_module_of_every_stand_in_loads_without_the_real_packages(run):
    source = """
        import importlib, importlib.metadata, pkgutil, hotcoco
        hotcoco.init_as()
        for name, version in hotcoco._compat.switch.finder.STAND_INS.items():
            assert importlib.metadata.version(name) == importlib.metadata.version(name.replace("_", "-")) == version
            package = importlib.import_module(name)
            for module in pkgutil.walk_packages(package.__path__, name + ".", onerror=lambda name: None):
                if "pytorch" not in module.name:
                    importlib.import_module(module.name)
        from lvis import *
        from lvis.eval import Params
        assert LVISEval is hotcoco.lvis.LVISEval and not hasattr(importlib.import_module("lvis"), "__version__")
    """
    run(source, before=NOT_INSTALLED)


def test_a_missing_name_says_how_to_get_the_real_package(run):
    source = """
        import importlib.util, hotcoco
        hotcoco.init_as("lvis", "panopticapi")
        import lvis.eval
        for statement, kind in [
            ("import lvis.vis", ModuleNotFoundError),
            ("from lvis import LVISVis", ImportError),
            ("from lvis import colormap", ImportError),
            ("from lvis.eval import absent", ImportError),
            ("lvis.eval.absent", AttributeError),
        ]:
            try:
                exec(statement)
            except kind as error:
                assert "hotcoco run --only pycocotools,panopticapi" in str(error), error
            else:
                raise AssertionError(statement)
        assert importlib.util.find_spec("lvis.vis") is None and not hasattr(lvis, "LVISVis")
    """
    run(source, before=NOT_INSTALLED)


def test_the_real_packages_other_modules_still_load(run, tmp_path):
    write(tmp_path / "lvis/__init__.py", "raise ImportError('broken on this NumPy')")
    write(tmp_path / "lvis/vis.py", "from lvis.lvis import LVIS\nclass LVISVis: dataset = LVIS")
    write(tmp_path / "panopticapi.py", "IS_THE_PROGRAMS_OWN = True")
    run("""
        import hotcoco.lvis
        hotcoco.init_as()
        from lvis import *
        from panopticapi import IS_THE_PROGRAMS_OWN
        assert LVISVis.dataset is hotcoco.lvis.LVIS
    """)


@pytest.mark.parametrize("their_init", [None, "from . import metrics"], ids=["ours last", "theirs last"])
def test_a_folder_shared_with_the_rust_hotcoco_is_named(tmp_path, their_init):
    shutil.copytree(HOME / "hotcoco", tmp_path / "hotcoco", ignore=shutil.ignore_patterns("*.so", "*.pyd", "*.cpp"))
    write(tmp_path / f"hotcoco/hotcoco{importlib.machinery.EXTENSION_SUFFIXES[-1]}", "")
    if their_init:
        write(tmp_path / "hotcoco/__init__.py", their_init)
    message = python("-c", "import hotcoco", cwd=tmp_path, search_path=[tmp_path]).stderr.splitlines()[-1]
    assert message.startswith("ImportError: two libraries named hotcoco")
    assert "pip uninstall hotcoco hotcoco-cython" in message
