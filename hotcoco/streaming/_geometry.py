"""One image's boxes, masks or keypoints, in the forms that COCO's annotations have."""

from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from hotcoco._kernels.geometry import bitmaps, mask_ops
from hotcoco._kernels.geometry.masks import Masks
from hotcoco._kernels.io import batches
from hotcoco.mask import RLE
from hotcoco.streaming._values import as_array, as_numbers, is_tensor, require_count, widened_tensor

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh"]
BOX_FORMATS = get_args(BoxFormat)

_POLYGONS = " If these are polygons, turn them into RLEs with mask.frPyObjects, or give StreamingEval its gt."


def read_boxes(value: Any, count: int, box_format: BoxFormat) -> NDArray[np.float64]:
    """As `xywh`."""
    given = as_numbers(value)
    if given.size and (given.ndim != 2 or given.shape[1] != 4):
        raise ValueError(f"its shape must be (N, 4), not {given.shape}")
    require_count(given.size // 4, count)
    return batches.to_xywh(given, box_format)


def read_keypoints(value: Any, count: int, num_keypoints: int) -> NDArray[np.float64]:
    """A flat row of x, y and visibility for each object. Points without a visibility are labelled."""
    given = as_numbers(value)
    keypoints = np.ones((count, num_keypoints, 3))
    if given.size or count:
        if given.shape in ((2 * count * num_keypoints,), (3 * count * num_keypoints,)):
            given = given.reshape(count, -1)
        forms = [(num_keypoints, 2), (num_keypoints, 3), (2 * num_keypoints,), (3 * num_keypoints,)]
        if given.size and given.shape[1:] not in forms:
            raise ValueError(
                f"its shape must be (N, {num_keypoints}, 2), (N, {num_keypoints}, 3) or (N, {3 * num_keypoints}), "
                f"not {given.shape}. Another skeleton needs the sigmas option, with a number for each keypoint."
            )
        require_count(len(given) if given.size else 0, count)
        given = given.reshape(count, num_keypoints, -1)
        keypoints[..., : given.shape[2]] = given
    return keypoints.reshape(count, 3 * num_keypoints)


def boxes_around(keypoints: NDArray[np.float64]) -> NDArray[np.float64]:
    """The tight box of each object's labelled keypoints, or zeros if it has none."""
    points = keypoints.reshape(len(keypoints), keypoints.shape[1] // 3, 3)
    labelled = points[..., 2:] > 0
    low = points[..., :2].min(axis=1, where=labelled, initial=np.inf)
    high = points[..., :2].max(axis=1, where=labelled, initial=-np.inf)
    return np.where(labelled.any(axis=1), np.hstack([low, high - low]), 0.0)


def read_masks(value: Any, count: int, threshold: float | None) -> list[RLE]:
    if isinstance(value, list | tuple):
        rles = _read_list(value, threshold)
    elif hasattr(value, "keys"):
        raise ValueError("it must be a list of RLEs, not one RLE")
    else:
        rles = _encode(value, threshold)
    require_count(len(rles), count)
    return rles


def _read_list(masks: list[Any] | tuple[Any, ...], threshold: float | None) -> list[RLE]:
    if not any(hasattr(each, "keys") for each in masks):
        try:
            return [rle for each in masks for rle in _encode(as_array(each)[None], threshold)]
        except ValueError as error:
            raise ValueError(f"{error}{_POLYGONS if isinstance(masks[0], list) else ''}") from None
    try:
        rles: list[RLE] = mask_ops.compress(Masks.of_rles(masks))
    except LookupError:
        raise ValueError("an RLE needs 'counts', and a 'size' of [height, width]") from None
    return rles


def _encode(value: Any, threshold: float | None) -> list[RLE]:
    pixels = _binary(value, threshold)
    if pixels.ndim == 4 and pixels.shape[1] == 1:
        pixels = pixels[:, 0]
    if pixels.ndim != 3 and pixels.size:
        raise ValueError(f"it must be RLEs, or of shape (N, H, W) or (N, 1, H, W), not {pixels.shape}.")
    encoded = [bitmaps.encode(each) for each in pixels] if pixels.size else []
    if any(is_mixed for _, is_mixed in encoded):
        raise _needs_threshold()
    return [rle for rle, _ in encoded]


def _binary(value: Any, threshold: float | None) -> NDArray[Any]:
    """A tensor is compared on its device, so that only a byte for each pixel has to leave it."""
    pixels = widened_tensor(value) if is_tensor(value) else as_numbers(value)
    if str(pixels.dtype) in ("bool", "torch.bool"):
        return as_array(pixels)
    if threshold is not None:
        return as_array(pixels > threshold)
    if str(pixels.dtype) in ("uint8", "torch.uint8"):
        return as_array(pixels)
    foreground = pixels == 1
    if not (foreground | (pixels == 0)).all():
        raise _needs_threshold()
    return as_array(foreground)


def _needs_threshold() -> ValueError:
    return ValueError(
        "it holds other values than 0 and 1. Predicted probabilities need a threshold, as in "
        "StreamingEval('segm', mask_threshold=0.5), and a target's masks must be binary."
    )
