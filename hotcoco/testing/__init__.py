"""Check on your own data and code that hotcoco gives the results of the packages that it stands in for."""

from collections.abc import Callable
from typing import Any

from hotcoco._utils.errors import InputError
from hotcoco._utils.files import FilePath
from hotcoco.testing._difference import first_difference
from hotcoco.testing._plain import plain

__all__ = ["assert_identical", "assert_parity", "assert_same"]


def assert_identical(actual: object, expected: object) -> None:
    """Require two values to be the same to the bit, all the way down.

    They must have the same types. Arrays must have the same dtype, shape and memory order, and dicts the same keys in
    the same order. -0.0 is not 0.0, and a NaN is itself. An object such as a `COCOeval` is compared by the name of its
    class and by its attributes, without the time of day in its `eval`.

    Parameters
    ----------
    actual, expected : object
        Numbers, text, arrays, tensors and plain objects, in any nest of dicts, lists, tuples and sets.

    Raises
    ------
    AssertionError
        If they differ. The message gives the path to the first difference, and both values.
    TypeError
        If a value is of a type that cannot be compared exactly.

    Examples
    --------
    >>> assert_identical({"size": [2, 3]}, {"size": [2, 3.0]})
    Traceback (most recent call last):
    AssertionError: value['size'][1]: expected has 3.0 (float), actual has 3 (int)
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    difference = first_difference(plain(expected), plain(actual))
    if difference is not None:
        raise AssertionError(difference.describe("value", "expected", "actual"))


def assert_same(
    function: Callable[..., object], /, *args: Any, recorded: FilePath | None = None, **kwargs: Any
) -> None:
    """Call your own function with the real packages and with hotcoco, and require identical answers.

    Each call has a fresh process, so it does not matter whether this one is switched. What they return is compared as
    by `assert_identical`. If the real package raises, hotcoco must raise that type too.

    Parameters
    ----------
    function : callable
        It imports pycocotools, or another package that hotcoco stands in for, under that package's own name.
    *args : object
        Its arguments. Each process gets a pickled copy.
    recorded : path, optional
        A file with the real package's answer, which then need not be installed. With the environment variable
        `HOTCOCO_RECORD=1`, the real package is run and the file is written.
    **kwargs : object
        Its keyword arguments.

    Raises
    ------
    AssertionError
        If they differ. The message gives the path to the first difference, and both values.
    ImportError
        If the real package is not installed, or another library stands in for it.
    FileNotFoundError
        If `recorded` does not exist.
    InputError
        If nothing could be checked: the function loads none of the packages, calls hotcoco's drop-ins under their own
        names, returns None, fails by a mistake of its own, or has input that only hotcoco accepts.

    Notes
    -----
    It works from pytest, a script or a notebook. Each side imports the function's module anew. A script is not run
    again: the function is sent with the globals that it uses, so patch a package inside the function.

    Examples
    --------
    >>> def square():
    ...     from pycocotools import mask
    ...
    ...     return mask.frPyObjects([[1, 1, 6, 1, 6, 6, 1, 6]], 8, 8)
    >>> assert_same(square)
    """
    from hotcoco.testing._same import same_difference

    __tracebackhide__ = True
    difference = same_difference(function, args, kwargs, recorded)
    if difference is not None:
        raise AssertionError(difference)


def assert_parity(
    gt: object,
    dt: object,
    iou_type: str = "bbox",
    *,
    protocol: str = "coco",
    package: str = "pycocotools",
    **options: Any,
) -> None:
    """Evaluate with an installed package and with hotcoco, and require identical results.

    Nothing is printed, and the inputs stay unchanged. With pycocotools, it compares `ious`, every field of `evalImgs`,
    `precision`, `recall`, `scores`, `stats`, the printed summary, and the scores of `hotcoco.evaluate` that `COCOeval`
    also defines.

    Parameters
    ----------
    gt, dt : object
        The ground truth and the results, as `hotcoco.evaluate` takes them. Other formats than COCO's are converted
        for pycocotools and faster_coco_eval. The other packages take what they take themselves.
    iou_type : str, default "bbox"
        What to compare, as the package names it.
    protocol : str, default "coco"
        Only "coco" is allowed. `package` chooses other rules.
    package : str, default "pycocotools"
        Or "faster_coco_eval", whose results need only be within 1e-12, "xtcocotools", "lvis" or "panopticapi".
    **options
        Those of `hotcoco.evaluate` that say how to read, or that the package's parameters can express.

    Raises
    ------
    AssertionError
        If they differ. The message names the first place, and both values.
    ImportError
        If the package is not installed, or another library stands in for it.
    InputError
        If the input is bad, or only hotcoco accepts it.

    Examples
    --------
    >>> assert_parity("examples/instances.json", "examples/boxes.json")
    """
    from hotcoco.testing.internal import compare_with  # The other checks' processes need not load the engine.

    __tracebackhide__ = True
    if protocol != "coco":
        raise InputError(f"pycocotools has only the protocol 'coco', so there is nothing to compare {protocol!r} with")
    difference = compare_with(package, gt, dt, iou_type, options).difference
    if difference is not None:
        raise AssertionError(difference)
