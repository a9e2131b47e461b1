"""The package's source files, for the tests of its structure."""

import importlib.util
from pathlib import Path

import hotcoco

PACKAGE = Path(hotcoco.__file__).parent
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd"))


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def _is_public(name):
    """Of `hotcoco.cli`, only the package itself is for importing. `hotcoco.torchmetrics` needs its extra."""
    if name == "hotcoco.torchmetrics":
        return importlib.util.find_spec("torchmetrics") is not None
    return "._" not in name and not name.startswith("hotcoco.cli.") and not name.endswith(".internal")


PUBLIC_MODULES = sorted(filter(_is_public, {module_name(path) for path in SOURCES if path.suffix != ".pxd"}))
