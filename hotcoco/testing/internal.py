"""What `hotcoco parity` shares with `assert_parity`. It is no part of the public interface."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any

from hotcoco._compat.switch import chosen_packages
from hotcoco.io.internal import remembering_pipes
from hotcoco.testing._findings import Findings
from hotcoco.testing._side_by_side import compare_pycocotools
from hotcoco.testing._stand_ins import compare_stand_in


def compare_with(package: str, gt: object, dt: object, iou_type: str, options: Mapping[str, Any]) -> Findings:
    """Evaluate with a real package and with hotcoco, and find the first difference."""
    [package] = chosen_packages([package])
    # An iterator of ids, like a pipe, could be read only once.
    options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
    compare = compare_pycocotools if package == "pycocotools" else functools.partial(compare_stand_in, package)
    with remembering_pipes():
        return compare(gt, dt, iou_type, options)
