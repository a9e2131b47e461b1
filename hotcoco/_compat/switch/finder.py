"""The import hook behind the switch.

A switched Python runs this file as it starts, whether or not it will ever evaluate. So it imports
neither hotcoco nor NumPy: the first import of a stand-in's module does that.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing `typing` would double the time that Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from importlib.metadata import Distribution, DistributionFinder

# The packages that hotcoco stands in for, and the release that each follows. Each has a folder in packages/.
STAND_INS = {
    "pycocotools": "2.0.11",
    "faster_coco_eval": "1.8.1",
    "xtcocotools": "1.14.3",
    "lvis": "0.5.3",
    "panopticapi": "0.1",
}

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGES = os.path.join(_FOLDER, "packages")
HOME = os.path.abspath(os.path.join(_FOLDER, "..", "..", ".."))  # The folder that holds this copy of hotcoco.


class HotcocoFinder:
    """Answers for the switched packages, both to `import` and to `importlib.metadata`."""

    def __init__(self, packages: Iterable[str]) -> None:
        self.packages = [name for name in STAND_INS if name in packages]

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        """Find our module, or else the real package's, so that what we do not replace goes on working."""
        if name == "hotcoco":  # So that a worker gets the copy that made the switch, whatever its sys.path.
            return PathFinder.find_spec(name, [HOME])
        if name.partition(".")[0] not in self.packages:
            return None
        our_folders = [_PACKAGES] if path is None else [folder for folder in path if _is_ours(folder)]
        if not our_folders:
            return None
        ours = PathFinder.find_spec(name, our_folders)
        real = self._find_real(name, None if path is None else [folder for folder in path if not _is_ours(folder)])
        if ours is None:
            # `importlib.util.find_spec` comes here too, and expects None.
            if real is None and sys._getframe(2).f_code.co_name == "_find_and_load_unlocked":
                raise ModuleNotFoundError(lacking(f"No module named {name!r}", name), name=name)
            return real
        if real is not None and ours.submodule_search_locations is not None:
            if real.submodule_search_locations is None:  # A file of the program's own, such as lvis.py.
                return real
            ours.submodule_search_locations.extend(real.submodule_search_locations)
        return ours

    def find_distributions(self, context: DistributionFinder.Context | None = None) -> Iterator[Distribution]:
        """Meet requirement checks such as `pycocotools>=2.0.6`. Listings of what is installed stay true."""
        name = ((context and context.name) or "").lower().replace("-", "_").replace(".", "_")
        if name in self.packages:
            yield _distribution(name)

    def _find_real(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        if path is not None:
            return PathFinder.find_spec(name, path)
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, None) for finder in others)), None)


def install(packages: Iterable[str]) -> list[str]:
    """Put the hook first, once, and return all the packages that are now switched."""
    hook = HotcocoFinder({*switched(), *packages})
    sys.meta_path[:] = [hook, *(finder for finder in sys.meta_path if not _is_hook(finder))]
    return hook.packages


def switched() -> list[str]:
    return [name for finder in sys.meta_path if _is_hook(finder) for name in vars(finder)["packages"]]


def is_stand_in(module: object) -> bool:
    return _is_ours(getattr(module, "__file__", None) or "")


def lacking(problem: str, module_name: str) -> str:
    """Explain that a stand-in lacks something, and how to get the real package."""
    package = module_name.partition(".")[0]
    others = ",".join(name for name in switched() or STAND_INS if name != package)
    way_out = f"start the program with `hotcoco run --only {others}`" if others else "start the program with `python`"
    return (
        f"{problem}: hotcoco stands in for {package} here, by `hotcoco run` or init_as(), and lacks it. "
        f"To use the real {package}, install it, and {way_out} or leave it out of init_as()."
    )


def _is_hook(finder: object) -> bool:
    """Know the hook by its name, since start-up loads this file outside its package."""
    return type(finder).__name__ == HotcocoFinder.__name__


def _is_ours(path: str) -> bool:
    return path.startswith(_PACKAGES + os.sep)


def _distribution(package: str) -> Distribution:
    from importlib.metadata import PathDistribution
    from pathlib import Path

    class StandIn(PathDistribution):
        def read_text(self, filename: str | os.PathLike[str]) -> str | None:
            metadata = f"Metadata-Version: 2.1\nName: {package.replace('_', '-')}\nVersion: {STAND_INS[package]}\n"
            return metadata if filename == "METADATA" else None

    return StandIn(Path(_PACKAGES, package))
