"""Importing the real packages, to compare with them."""

import contextlib
import importlib
import importlib.metadata
import sys
from collections.abc import Iterator
from types import ModuleType

from hotcoco._compat.switch.finder import STAND_INS, is_stand_in, switched
from hotcoco._utils.errors import InputError


def import_reference(name: str) -> ModuleType:
    """Import a module of a real package, or say why there is none."""
    package = name.partition(".")[0]
    if package in switched():
        raise no_reference(package, "hotcoco")
    try:
        importlib.import_module(package)
        if package == "xtcocotools":
            _repair_xtcocotools()
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise missing_reference(package, error) from None


def missing_reference(package: str, error: ModuleNotFoundError) -> ModuleNotFoundError:
    on_pypi = f"{package.replace('_', '-')}=={STAND_INS[package]}"
    remedy = "install it from its repository" if package == "panopticapi" else f"run `pip install {on_pypi}`"
    return ModuleNotFoundError(f"a parity check runs {package}, and {error.name} is missing: {remedy}", name=error.name)


def version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "(of an unknown version)"


def require_real(package: str) -> None:
    """Raise if another library has put its modules in the place of a loaded package's, or hotcoco's code is in them."""
    for name in (package, f"{package}.coco", f"{package}.cocoeval", f"{package}.mask"):
        module = sys.modules.get(name)
        if module is None:
            continue
        if is_stand_in(module) or any(map(_is_hotcocos, vars(module).values())):
            raise no_reference(package, "hotcoco")
        if (owner := module.__name__.partition(".")[0]) != package:
            raise no_reference(package, owner)


def _is_hotcocos(value: object) -> bool:
    return callable(value) and str(getattr(value, "__module__", "")).startswith("hotcoco.")


def no_reference(package: str, owner: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(
        f"`{package}` resolves to {owner} in this process, so there is no reference to compare with: "
        "run the check without `hotcoco run`, init_as() or init_as_pycocotools()",
        name=package,
    )


@contextlib.contextmanager
def reference_errors(package: str) -> Iterator[None]:
    """Turn a failure of the real package into the news that there is nothing to compare."""
    try:
        yield
    except Exception as error:  # They raise bare `Exception`s too.
        raise InputError(
            f"hotcoco scores this input, but {package} fails on it ({type(error).__name__}: {error}), "
            "so there is nothing to compare"
        ) from error


def _repair_xtcocotools() -> None:
    """Give it pycocotools' compiled module, of which its own is a copy, where its own does not load on NumPy 2."""
    try:
        importlib.import_module("xtcocotools._mask")
    except (ImportError, ValueError):
        compiled = sys.modules["xtcocotools._mask"] = import_reference("pycocotools._mask")
        vars(sys.modules["xtcocotools"])["_mask"] = compiled
