"""The package's source files, for the tests of its structure."""

from pathlib import Path

import hotcoco

PACKAGE = Path(hotcoco.__file__).parent
SOURCES = sorted(path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyi", ".pyx", ".pxd"))


def module_name(path):
    return ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")


def _is_public(name):
    """Of `hotcoco.cli`, only the package itself is for importing."""
    return "._" not in name and not name.startswith("hotcoco.cli.")


PUBLIC_MODULES = sorted(filter(_is_public, {module_name(path) for path in SOURCES if path.suffix != ".pxd"}))
