"""Finding the real annotations, and writing JSON."""

import json
import os
import sys
from pathlib import Path
from typing import Any, TypeAlias

Record: TypeAlias = dict[str, Any]


def real_data() -> Path:
    if not os.environ.get("HOTCOCO_DATA"):
        sys.exit("Set HOTCOCO_DATA to the folder of real annotations.")
    return Path(os.environ["HOTCOCO_DATA"])


def load(path: Path) -> Any:
    return json.loads(path.read_bytes())


def dump(path: Path, value: object) -> None:
    """Write a file whole or not at all, since its presence marks a workload as made."""
    partial = path.with_suffix(".partial")
    partial.write_text(json.dumps(value))
    partial.replace(path)
