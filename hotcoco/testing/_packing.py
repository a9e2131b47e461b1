"""Pickling a function and its arguments for a fresh Python, which may be switched or not, whatever this one is.

What that Python can import goes by name, so that its module imports the packages anew. A function or a class of
`__main__`, of a notebook or inside another function goes by value, with the globals that it uses. hotcoco's objects go
by the names that the stand-ins give them.
"""

import abc
import contextlib
import dataclasses
import enum
import functools
import importlib
import importlib.machinery
import importlib.util
import io
import marshal
import pickle
import sys
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from hotcoco._compat.switch.finder import STAND_INS, is_stand_in

_HEAP_TYPE = 1 << 9  # The flag of a class that a `class` statement can have made.
_MADE_WITH_THE_CLASS = ("__dict__", "__weakref__", "_abc_impl", "__abstractmethods__", "__slots__")
# From Python 3.14 on, a function works a class's annotations out. It holds the class's whole namespace.
_LAZY_ANNOTATIONS = ("__annotate_func__", "__annotations_cache__")
_FUNCTION_ATTRIBUTES = ("__defaults__", "__kwdefaults__", "__qualname__", "__module__", "__dict__")


def pack(job: object) -> bytes:
    stream = io.BytesIO()
    packer = _Packer(stream)
    packer.dump(job)
    return pickle.dumps((packer.files, stream.getvalue()))


def unpack(packed: bytes) -> Any:
    files, job = pickle.loads(packed)
    sys.meta_path.append(_FileFinder(files))
    return pickle.loads(job)


class _FileFinder:
    """Finds the modules that were loaded from a file off `sys.path`, as pytest's `importlib` mode loads tests."""

    def __init__(self, files: dict[str, str | None]) -> None:
        self._files = files

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name not in self._files:
            return None
        if self._files[name] is None:
            return importlib.machinery.ModuleSpec(name, None, is_package=True)
        return importlib.util.spec_from_file_location(name, self._files[name])


@dataclasses.dataclass(eq=False)
class _Globals:
    """Stands for a function's globals, so that the functions that share them here share them there."""

    module: str | None


class _Packer(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, 4)
        self.files: dict[str, str | None] = {}
        self._names = dict(_named_objects())
        self._globals: dict[int, _Globals] = {}

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self._names:
            return _attribute, self._names[id(value)]
        if isinstance(value, ModuleType):
            self._note_file(value.__name__)
            return importlib.import_module, (value.__name__,)
        if isinstance(value, FunctionType | type):
            if not _goes_by_value(value):
                self._note_file(value.__module__)
                return NotImplemented
            return self._function(value) if isinstance(value, FunctionType) else _class(value)
        return _part(value)

    def _note_file(self, module: str) -> None:
        if module.partition(".")[0] in STAND_INS:
            return
        while module and module not in self.files:
            self.files[module] = getattr(sys.modules.get(module), "__file__", None)
            module = module.rpartition(".")[0]

    def _function(self, function: FunctionType) -> Any:
        names, namespace = set(_names_in(function.__code__)), function.__globals__
        module = namespace.get("__name__", "")
        is_a_modules = getattr(sys.modules.get(module), "__dict__", None) is namespace
        if is_a_modules and _can_be_imported(module):
            self._note_file(module)
            # pytest has rewritten the `assert` statements to use globals that a plain import does not define.
            used = {name: value for name, value in namespace.items() if name in names and name.startswith("@")}
        else:
            module = "__main__" if is_a_modules else None
            used = {name: namespace[name] for name in names if name in namespace}
        shared = self._globals.setdefault(id(namespace), _Globals(module))
        cells = function.__closure__ or ()
        attributes = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
        submodules = list(_submodules([*used.values(), *_contents_of(*cells)], names))
        # The state follows the function, which it may lead back to.
        arguments = marshal.dumps(function.__code__), shared, cells
        return _new_function, arguments, (used, attributes, submodules), None, None, _fill_function


def _named_objects() -> Iterator[tuple[int, tuple[str, str]]]:
    """List the objects that must be looked up again. Of several names for one, pycocotools' comes last."""
    for name, value in vars(dataclasses).items():
        if type(value).__module__ == "dataclasses":  # Such as MISSING, which is known by its identity.
            yield id(value), ("dataclasses", name)
    stand_ins = [name for name in list(sys.modules) if name.partition(".")[0] in STAND_INS]
    for module in sorted(stand_ins, key=lambda name: (name.startswith("pycocotools"), "._" not in name)):
        if not is_stand_in(sys.modules[module]):
            continue
        for name, value in vars(sys.modules[module]).items():
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
            if isinstance(home, str) and home.startswith("hotcoco.") and not name.startswith("_"):
                yield id(value), (module, name)


def _can_be_imported(module: str) -> bool:
    loaded = sys.modules.get(module)
    is_a_program = module in ("__main__", "__mp_main__")
    return not is_a_program and bool(getattr(loaded, "__file__", None) or getattr(loaded, "__spec__", None))


def _goes_by_value(value: FunctionType | type) -> bool:
    if isinstance(value, type) and not value.__flags__ & _HEAP_TYPE:
        return False
    found: object = sys.modules.get(value.__module__)
    for name in value.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not value or not _can_be_imported(value.__module__)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _submodules(values: list[object], names: set[str]) -> Iterator[ModuleType]:
    """After `import pycocotools.mask`, a function holds only the package, which does not import its modules."""
    for package in values:
        if isinstance(package, ModuleType):
            found = [sys.modules[path] for name in names if (path := f"{package.__name__}.{name}") in sys.modules]
            yield from found
            yield from _submodules([each for each in found if each.__name__.startswith(f"{package.__name__}.")], names)


def _contents_of(*cells: CellType) -> list[object]:
    contents = []
    for cell in cells:
        with contextlib.suppress(ValueError):  # Its variable has no value yet.
            contents.append(cell.cell_contents)
    return contents


def _class(kind: type) -> Any:
    if isinstance(kind, enum.EnumMeta):
        members = {name: member.value for name, member in kind.__members__.items()}  # type: ignore[var-annotated]
        return kind.__bases__[-1], (kind.__name__, members)
    slots = vars(kind).get("__slots__")
    head = {"__module__": kind.__module__, "__qualname__": kind.__qualname__}
    if slots is not None:
        head["__slots__"] = slots
    made = {*_MADE_WITH_THE_CLASS, *([slots] if isinstance(slots, str) else slots or ())}
    body = {name: value for name, value in vars(kind).items() if name not in made and name not in _LAZY_ANNOTATIONS}
    if sys.version_info >= (3, 14):
        import annotationlib

        body.setdefault("__annotations__", annotationlib.get_annotations(kind, format=annotationlib.Format.STRING))
    return type(kind), (kind.__name__, kind.__bases__, head), body, None, None, _fill_class


def _part(value: Any) -> Any:
    """Take apart what functions and classes are made of, and pickle refuses."""
    if isinstance(value, _Globals):
        return _globals_of, (value.module,)
    if isinstance(value, CellType):
        return _new_cell, (), _contents_of(value), None, None, _fill_cell
    if isinstance(value, staticmethod | classmethod):
        return type(value), (value.__func__,)
    if isinstance(value, property):
        return property, (value.fget, value.fset, value.fdel)
    if isinstance(value, functools.cached_property):
        return functools.cached_property, (value.func,), {"attrname": value.attrname}
    if isinstance(value, MappingProxyType):
        return _read_only, (dict(value),)
    if hasattr(type(value), "cache_info") and _goes_by_value(value):
        return functools.cache, (value.__wrapped__,)
    return NotImplemented


# What follows runs in the fresh Python.


def _attribute(module: str, name: str) -> object:
    return getattr(importlib.import_module(module), name)


def _globals_of(module: str | None) -> dict[str, Any]:
    return {"__name__": "__main__"} if module is None else vars(importlib.import_module(module))


def _new_function(code: bytes, namespace: dict[str, Any], cells: tuple[CellType, ...]) -> FunctionType:
    return FunctionType(marshal.loads(code), namespace, closure=cells)


def _fill_function(function: FunctionType, state: tuple[dict[str, Any], dict[str, Any], object]) -> None:
    used, attributes, _ = state
    function.__globals__.update(used)
    for name, value in attributes.items():
        setattr(function, name, value)


def _fill_class(kind: type, body: dict[str, Any]) -> None:
    for name, value in body.items():
        setattr(kind, name, value)
    abc.update_abstractmethods(kind)


def _new_cell() -> CellType:
    return CellType()


def _fill_cell(cell: CellType, contents: list[object]) -> None:
    for value in contents:
        cell.cell_contents = value


def _read_only(items: dict[Any, Any]) -> MappingProxyType[Any, Any]:
    return MappingProxyType(items)
