"""YAML files, with every value as text."""

from typing import Any

from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath
from hotcoco.io._sources.files import name_of, read_utf8

YAML_SUFFIXES = (".yaml", ".yml")


def read_yaml(path: FilePath) -> dict[str, Any]:
    """Read a map of strings, lists and maps. No tag makes an object, and a class called `no` stays a word."""
    yaml = import_extra("yaml", "formats")
    try:
        settings = yaml.load(read_utf8(path), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = "" if mark is None else f", line {mark.line + 1}"
        raise InputError(f"{name_of(path)}{line}: not valid YAML: {getattr(error, 'problem', None) or error}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{name_of(path)} is not a data.yaml: it must have keys such as 'val' and 'names'")
    return {key: _merged(value) for key, value in _merged(settings).items() if value not in ("", "~", "null")}


def _merged(value: Any) -> Any:
    """Spell out YAML's `<<`, which takes over the keys of other maps."""
    if not isinstance(value, dict) or "<<" not in value:
        return value
    merged = {key: each for key, each in value.items() if key != "<<"}
    for other in value["<<"] if isinstance(value["<<"], list) else [value["<<"]]:
        if isinstance(other, dict):
            merged = _merged(other) | merged
    value.clear()  # A map that is named many times is merged only once.
    value.update(merged)
    return value
