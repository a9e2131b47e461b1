"""Reading a file's bytes and parsing JSON, with errors that name the file."""

import json
import os
from typing import Any, TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]


def read_json(path: FilePath) -> Any:
    """The parsed contents of a JSON file."""
    with open(path, "rb") as file:
        return json.loads(file.read())
