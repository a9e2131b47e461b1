"""How the package is put together: the direction of its imports, its public names, and what importing it costs."""

import ast
import graphlib
import importlib.util
import re
import shutil
import sys
from collections import defaultdict

import pytest

from hotcoco._geometry import GEOMETRIES
from hotcoco._protocols import PROTOCOLS
from hotcoco.io._formats import FORMATS
from tests.support.programs import output, python
from tests.support.sources import PACKAGE, PUBLIC_MODULES, SOURCES, module_name

# The parts of the package, from the top down. A part imports from its own layer and those below, with no cycles.
LAYERS = [
    "__main__",
    "cli",
    "hotcoco",
    "report",
    "plot testing _compat.switch _migrations",
    "_compat.stand_ins torchmetrics",
    "analysis reconciliation",
    "coco cocoeval lvis",
    "_compat",
    "evaluation streaming panoptic semantic tracking vos",
    "result",
    "_family",
    "primitives metrics capi",
    "_checks",
    "_protocols",
    "_geometry",
    "_core",
    "io",
    "_data",
    "mask rle",
    "_kernels",
    "_utils _version",
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer.split()}
PARTS = {path.relative_to(PACKAGE).parts[0].partition(".")[0] for path in SOURCES} | set(DEPTH)

# One import or cimport statement, which a .pyx file has no `ast` to find.
STATEMENT = re.compile(r"^ *((?:from [\w.]+ )?c?import (?:\([^)]*\)|[\w., *]+))", re.MULTILINE)


def part_of(name):
    """`hotcoco.io._sources.files` belongs to `io`, and `hotcoco.COCO` to `hotcoco` itself."""
    steps = name.split(".")[1:]
    return next((part for part in (".".join(steps[:2]), *steps[:1]) if part in PARTS), "hotcoco")


def imported_names(text, package, is_cython):
    if is_cython:
        text = "\n".join(STATEMENT.findall(text)).replace("cimport", "import")
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def imports_of(path):
    package = module_name(path.parent)
    return set(imported_names(path.read_text(encoding="utf-8"), package, path.suffix in (".pyx", ".pxd")))


def parts_imported_by(path):
    return {part_of(name) for name in imports_of(path) if name.split(".")[0] == "hotcoco"}


def test_every_form_of_import_is_seen():
    text = "cimport a.b as c\nfrom d cimport (\n    e, f,\n)\ndef g():\n    from .h import i  # j\n"
    assert set(imported_names(text, "k", is_cython=True)) == {"a.b", "d.e", "d.f", "k.h.i"}
    assert [part_of(name) for name in ("hotcoco", "hotcoco.COCO", "hotcoco.mask.iou")] == ["hotcoco", "hotcoco", "mask"]


def test_every_part_has_a_layer():
    assert {part_of(module_name(path)) for path in SOURCES} <= set(DEPTH)


def test_imports_go_down():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {part}"
        for path in SOURCES
        for part in parts_imported_by(path)
        if DEPTH[part] < DEPTH[part_of(module_name(path))]
    ]
    assert upward == []


def test_no_package_imports_another_public_package_s_private_names():
    """What a public package shares with the rest is in its `internal.py`."""
    trespasses = []
    for path in SOURCES:
        own = module_name(path).split(".")[1:2]
        for name in imports_of(path):
            top, *steps = name.split(".")
            is_another_public_one = top == "hotcoco" and steps[:1] != own and not name.startswith("hotcoco._")
            if is_another_public_one and any(step.startswith("_") for step in steps[1:]):
                trespasses.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert trespasses == []


def test_the_drop_ins_load_no_other_format_and_no_writer(tmp_path):
    program = "import sys; from hotcoco import COCO, COCOeval, mask; print(*sys.modules)"
    loaded = output("-c", program, cwd=tmp_path).split()
    formats = {name.split(".")[3] for name in loaded if name.startswith("hotcoco.io._formats.")}
    assert formats <= {"coco", "video_tracks"}  # The reader of COCO's JSON hands over files of videos.
    assert [name for name in loaded if re.match(r"hotcoco\.io\..*writ", name)] == []


def test_parts_form_no_cycle():
    graph = defaultdict(set)
    for path in SOURCES:
        part = part_of(module_name(path))
        graph[part] |= parts_imported_by(path) - {part}
    graphlib.TopologicalSorter(graph).prepare()


def test_the_engine_s_modules_form_no_cycle():
    paths = {module_name(path): path for path in (PACKAGE / "_core").glob("[a-z]*.py")}
    graph = {
        name: {other for other in paths for each in imports_of(path) if f"{each}.".startswith(f"{other}.")}
        for name, path in paths.items()
    }
    assert "hotcoco._core.settings" in graph["hotcoco._core.pipeline"]
    graphlib.TopologicalSorter(graph).prepare()


def test_nothing_under_the_engine_imports_the_compatibility_layer():
    drop_ins = {"_compat", "coco", "cocoeval", "lvis", "_compat.stand_ins", "_compat.switch"}
    importers = {part_of(module_name(path)) for path in SOURCES if parts_imported_by(path) & drop_ins}
    assert importers <= drop_ins | {"hotcoco", "cli", "testing", "torchmetrics"}


def test_the_engine_names_no_geometry_protocol_or_format():
    names = {*GEOMETRIES, *PROTOCOLS, *FORMATS}
    for path in (PACKAGE / "_core").glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        words = {node.value for node in nodes if isinstance(node, ast.Constant)}
        words |= {getattr(node, "id", getattr(node, "attr", "")).lower() for node in nodes}
        words -= {"table"}  # The engine's own word.
        assert words & names == set(), path.name
        assert not parts_imported_by(path) & {"_geometry", "_protocols", "io"}


def test_only_the_parity_check_imports_a_reference():
    references = {"pycocotools", "scipy", "lvis", "trackeval", "panopticapi", "faster_coco_eval", "xtcocotools"}
    importers = {path for path in SOURCES if {name.split(".")[0] for name in imports_of(path)} & references}
    assert {part_of(module_name(path)) for path in importers} <= {"testing"}


def test_every_kernel_has_a_stub():
    assert [path.name for path in SOURCES if path.suffix == ".pyx" and not path.with_suffix(".pyi").exists()] == []


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_public_modules_list_their_names(name):
    module = importlib.import_module(name)
    assert module.__all__
    assert [member for member in module.__all__ if not hasattr(module, member)] == []


def test_importing_loads_nothing_but_numpy_and_the_standard_library(tmp_path):
    program = "import sys, numpy; known = set(sys.modules); from hotcoco import *; print(*set(sys.modules) - known)"
    loaded = {name.split(".")[0] for name in output("-c", program, cwd=tmp_path).split()}
    others = {name for name in loaded - sys.stdlib_module_names if "cython" not in name}
    assert others - {"numpy"} == {"hotcoco"}


def test_an_unbuilt_tree_says_how_to_build(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "hotcoco", ignore=shutil.ignore_patterns("*.so", "*.pyd", "__pycache__"))
    message = python("-c", "import hotcoco", cwd=tmp_path, search_path=[tmp_path]).stderr.splitlines()[-1]
    assert message.startswith("ImportError: hotcoco's kernels are not built")
    assert "pip install" in message
