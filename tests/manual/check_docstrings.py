"""Check the docstring of every name in a public module's `__all__`, and of its public members, with numpydoc.

python -m tests.manual.check_docstrings [PREFIX ...]      such as hotcoco.mask, to check only those names
"""

import dataclasses
import importlib
import inspect
import sys
from collections.abc import Iterator

from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

from tests.support.sources import PUBLIC_MODULES

CHECKS = {
    *("GL06", "GL07", "GL08"),  # There is a docstring, with known sections in the usual order.
    *("SS01", "SS03", "SS06"),  # Its summary is one line, and ends with a period.
    *("PR01", "PR02", "PR03", "PR04", "PR07", "PR10"),  # Each parameter has a type and a description, in order.
    *("RT01", "RT03", "YD01"),  # So has what it returns or yields.
}


def public_objects() -> Iterator[tuple[str, object]]:
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            if inspect.isclass(value) or inspect.isroutine(value):
                yield f"{module.__name__}.{name}", value
            if inspect.isclass(value):
                yield from ((f"{module.__name__}.{name}.{key}", member) for key, member in members_of(value))


def members_of(kind: type) -> Iterator[tuple[str, object]]:
    """Give the public methods and properties that hotcoco wrote for a class."""
    for name, member in inspect.getmembers(kind):
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        if not name.startswith("_") and inspect.isfunction(function) and function.__module__.startswith("hotcoco"):
            yield name, member


def faults_of(name: str, value: object) -> list[str]:
    """A dataclass is returned to users and not made by them, so it lists its fields as Attributes, not Parameters."""
    faults = [(code, message) for code, message in validate(name)["errors"] if code in CHECKS]
    if dataclasses.is_dataclass(value):
        attributes = NumpyDocString(inspect.getdoc(value) or "")["Attributes"]
        described = {each.strip() for attribute in attributes for each in attribute.name.split(",")}
        missing = [field.name for field in dataclasses.fields(value) if field.name not in described]
        faults = [fault for fault in faults if fault[0] != "PR01"]
        faults += [("PR01", f"Attribute {each} not documented") for each in missing if not each.startswith("_")]
    return [f"{name}: {code} {message}" for code, message in faults]


def main(prefixes: tuple[str, ...]) -> int:
    names = {id(value): (name, value) for name, value in reversed([*public_objects()]) if name.startswith(prefixes)}
    faults = sorted(fault for name, value in names.values() for fault in faults_of(name, value))
    print(*faults, f"{len(faults)} faults in the docstrings of {len(names)} names", sep="\n")
    return 1 if faults or not names else 0


if __name__ == "__main__":
    sys.exit(main(tuple(sys.argv[1:]) or ("hotcoco",)))
