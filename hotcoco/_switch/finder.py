"""The import hook behind the switch.

A switched Python runs this file as it starts, whether or not it will ever evaluate. So it imports
neither hotcoco nor NumPy: the first import of one of pycocotools' modules does that.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

TYPE_CHECKING = False  # Importing `typing` would double the time that Python takes to start.
if TYPE_CHECKING:
    from collections.abc import Iterator
    from importlib.metadata import Distribution, DistributionFinder

REFERENCE_VERSION = "2.0.11"

_FOLDER = os.path.dirname(os.path.abspath(__file__))
STAND_IN = os.path.join(_FOLDER, "pycocotools", "__init__.py")

# hotcoco is served too, so that a worker gets the copy that made the switch, whatever its sys.path.
_HOMES = {"pycocotools": _FOLDER, "hotcoco": os.path.dirname(os.path.dirname(_FOLDER))}


class HotcocoFinder:
    """Answers for pycocotools, both to `import` and to `importlib.metadata`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return PathFinder.find_spec(name, [_HOMES[name]]) if name in _HOMES else None

    def find_distributions(self, context: DistributionFinder.Context | None = None) -> Iterator[Distribution]:
        """Meet requirement checks such as `pycocotools>=2.0.6`. Listings of what is installed stay true."""
        if context is not None and (context.name or "").lower() == "pycocotools":
            yield _distribution()


def install() -> None:
    """Put the hook first, once. It is known by name, since start-up loads this file outside its package."""
    others = [finder for finder in sys.meta_path if type(finder).__name__ != HotcocoFinder.__name__]
    sys.meta_path[:] = [HotcocoFinder(), *others]


def _distribution() -> Distribution:
    from importlib.metadata import PathDistribution
    from pathlib import Path

    class StandIn(PathDistribution):
        def read_text(self, filename: str | os.PathLike[str]) -> str | None:
            metadata = f"Metadata-Version: 2.1\nName: pycocotools\nVersion: {REFERENCE_VERSION}\n"
            return metadata if filename == "METADATA" else None

    return StandIn(Path(STAND_IN).parent)
