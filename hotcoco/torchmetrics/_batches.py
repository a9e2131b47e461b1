"""One side of a batch as the metric's states hold it: a row of numbers for each object, and the masks as text."""

import json
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from hotcoco import mask
from hotcoco._utils.errors import InputError

Images: TypeAlias = Sequence[Mapping[str, Tensor]]

LABEL, SCORE, CROWD, AREA, BOX = 0, 1, 2, 3, slice(4, 8)  # The columns of a row. An area of 0 was not given.
WIDTH = 8
SHAPE_KEYS = {"bbox": "boxes", "segm": "masks"}


def count_objects(name: str, images: Images, keys: Sequence[str]) -> list[int]:
    """Count each image's objects, and require that many of each field."""
    if not isinstance(images, Sequence):
        raise InputError(f"Expected argument `{name}` to be of type Sequence, but got a {type(images).__name__}")
    counts = []
    for position, image in enumerate(images):
        for key in ("labels", *keys):
            if key not in image:
                raise InputError(f"Expected all dicts in `{name}` to contain the `{key}` key")
            if not isinstance(image[key], Tensor):
                raise InputError(f"Expected all {key} in `{name}` to be of type Tensor")
        counts.append(image["labels"].numel())
        for key in (*keys, "iscrowd", "area") if name == "target" else keys:
            if key in image and (found := len(image[key]) if image[key].ndim else 1) != counts[-1]:
                raise InputError(
                    f"Input '{key}' and labels of sample {position} in `{name}` have a different length "
                    f"({found} and {counts[-1]})"
                )
    return counts


def rows_of(images: Images, counts: Sequence[int], box_format: str | None, *, is_truth: bool) -> Tensor:
    """Copy a batch's numbers to the CPU. `box_format` is None if boxes are not scored."""
    filled = [image for image, count in zip(images, counts, strict=True) if count]
    rows = torch.zeros(sum(counts), WIDTH, dtype=torch.float64, device="cpu")
    if not filled:
        return rows
    if (labels := _joined([image["labels"] for image in filled])).is_floating_point():
        raise InputError(f"Invalid input class: expected labels of an integer type, got {labels.dtype}")
    rows[:, LABEL] = labels
    for column, key in {CROWD: "iscrowd", AREA: "area"}.items() if is_truth else {SCORE: "scores"}.items():
        if any(key in image for image in filled):
            # Widened one by one, since joining a float32 with a large integer would round it.
            values = [image[key] if key in image else torch.zeros_like(image["labels"]) for image in filled]
            rows[:, column] = _joined(values if len({each.dtype for each in values}) == 1 else _widened(values))
    if box_format is not None:
        boxes = [image["boxes"] for image in filled]
        if odd := [tuple(each.shape) for each in boxes if each.shape[1:] != (4,)]:
            raise InputError(f"Invalid input box: expected boxes of shape (N, 4), got {odd[0]}")
        groups = [boxes] if len({each.dtype for each in boxes}) == 1 else [[each] for each in boxes]
        rows[:, BOX] = torch.cat(_widened([_as_xywh(torch.cat(group).detach(), box_format) for group in groups]))
    return rows


def masks_of(images: Images) -> Tensor:
    """Compress a batch's masks. torchmetrics copies and compares states as tensors, so they go into one."""
    rles = []
    for image in images:
        if len(pixels := image["masks"].detach().cpu()):
            if pixels.ndim != 3:
                raise InputError(f"Invalid input mask: expected masks of shape (N, H, W), got {tuple(pixels.shape)}")
            rles += mask.encode(pixels.numpy().transpose(1, 2, 0))
    return as_tensor(json.dumps(rles, default=bytes.decode).encode())


def rles_in(states: Sequence[Tensor]) -> list[mask.RLE]:
    return [rle for state in states for rle in json.loads(as_bytes(state))]


def as_tensor(data: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(data, np.uint8).copy())


def as_bytes(tensor: Tensor) -> bytes:
    return bytes(tensor.cpu().numpy().data)


def _joined(values: list[Tensor]) -> Tensor:
    return torch.cat(values).detach().cpu().reshape(-1)


def _widened(values: list[Tensor]) -> list[Tensor]:
    return [each.detach().cpu().double() for each in values]


def _as_xywh(boxes: Tensor, box_format: str) -> Tensor:
    """Convert in the boxes' own type and by way of the corners, since torchvision's rounding reaches the scores."""
    first, second = boxes.as_subclass(Tensor).split(2, dim=1)
    if box_format == "cxcywh":
        first, second = first - 0.5 * second, first + 0.5 * second
    return torch.cat([first, second if box_format == "xywh" else second - first], dim=1)
