"""Check on your own data that hotcoco gives the results of pycocotools, or of another package that it stands in for."""

from typing import Any

from hotcoco._compat.switch import chosen_packages
from hotcoco._utils.errors import InputError
from hotcoco.testing._side_by_side import Source, run_side_by_side
from hotcoco.testing._stand_ins import compare_stand_in

__all__ = ["assert_parity"]


def assert_parity(
    gt: Source,
    dt: Source,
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
    gt, dt : path, parsed JSON or COCO
        The ground truth and the results. Packages other than pycocotools take what they take themselves.
    iou_type : str, default "bbox"
        What to compare, as the package names it.
    protocol : str, default "coco"
        Only "coco" is allowed. `package` chooses other rules.
    package : str, default "pycocotools"
        Or "faster_coco_eval", whose results need only be within 1e-12, "xtcocotools", "lvis" or "panopticapi".
    **options
        Those of `hotcoco.evaluate` that the package's parameters can express.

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
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if protocol != "coco":
        raise InputError(f"pycocotools has only the protocol 'coco', so there is nothing to compare {protocol!r} with")
    [package] = chosen_packages([package])
    if package == "pycocotools":
        difference = run_side_by_side(gt, dt, iou_type, options).difference
    else:
        difference = compare_stand_in(package, gt, dt, iou_type, options).difference
    if difference is not None:
        raise AssertionError(difference)
