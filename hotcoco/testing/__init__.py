"""Prove on your own data that hotcoco gives pycocotools' bits."""

from typing import Any

from hotcoco.testing._side_by_side import Source, run_side_by_side

__all__ = ["assert_parity"]


def assert_parity(gt: Source, dt: Source, iou_type: str = "bbox", *, protocol: str = "coco", **options: Any) -> None:
    """Evaluate with the installed pycocotools and with hotcoco, and require the same bits.

    The arguments are those of `hotcoco.evaluate`. Nothing is printed, and the inputs stay unchanged.
    Compared are `ious`, every field of `evalImgs`, `precision`, `recall`, `scores`, `stats`, the
    printed summary, and the scores of `hotcoco.evaluate` that `COCOeval` also defines.

    Raises:
        AssertionError: They differ. The message names the first image, category and field, and both values.
        ImportError: pycocotools is not installed, or another library stands in for it.
        ValueError: The input is bad, or only hotcoco accepts it.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    if protocol != "coco":
        raise ValueError(f"pycocotools has only the protocol 'coco', so there is nothing to compare {protocol!r} with")
    difference = run_side_by_side(gt, dt, iou_type, options).difference
    if difference is not None:
        raise AssertionError(difference)
