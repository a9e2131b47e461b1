"""Probable mistakes in label maps. They change no score."""

import numpy as np

from hotcoco._utils.renumbering import renumbering
from hotcoco.semantic._labels import WHITE, Confusions, Labels

_MANY_IMAGES = 100  # Over so many, chance does not give each class one wrong label.
_LIGHT_GREY = 184  # Above the last class of COCO-Stuff.
_DARK_GREY = 14  # What the darkest colour of VOC's palette becomes.
_NOISE = 8  # How far compression usually moves black and white.


def probable_mistake(confusions: Confusions, labels: Labels, num_images: int) -> str | None:
    """Explain a score that the labels, and not the model, have decided."""
    gt_classes = np.flatnonzero(confusions.counts.any(axis=1)).tolist()
    if confusions.num_ignored and not gt_classes:
        return "every pixel of the ground truth is ignored: check ignore_index (--ignore-index) and reduce_zero_label"
    if confusions.num_ignored and gt_classes == [0] and not labels.reduce_zero_label:
        return (
            "the ground truth holds only 0 and the ignored label, so only class 0 is scored. "
            "If these are black and white masks, pass ignore_index=None (--ignore-index none)"
        )
    grey_levels = None if labels.num_classes else _grey_levels(confusions) or _shades_for_indices(confusions)
    return grey_levels or _renumbered(confusions, labels.reduce_zero_label, num_images)


def _grey_levels(confusions: Confusions) -> str | None:
    """Notice black and white masks that were smoothed, compressed, or never given a threshold."""
    counts = confusions.counts
    if len(counts) > WHITE + 1:
        return None
    gt, pred = counts.sum(axis=1), counts[:, 1:].sum(axis=0)
    for name, pixels, other in ("the ground truth", gt, pred), ("the predictions", pred, gt):
        levels = np.flatnonzero(pixels[2:WHITE]) + 2
        is_light = levels.max(initial=0) >= _LIGHT_GREY
        is_other_binary = not other[2:WHITE].any() and levels.max(initial=0) > WHITE // 2
        is_mostly_extreme = 4 * pixels[_NOISE : WHITE - _NOISE].sum() < pixels.sum() + confusions.num_ignored
        if is_other_binary or (is_light and len(levels) >= 3 and is_mostly_extreme):
            return (
                f"grey levels in {name}, such as {levels[-1]}, are each scored as a class. "
                "If these are black and white masks, apply a threshold, and do not smooth them or save them as JPEG"
            )
    return None


def _shades_for_indices(confusions: Confusions) -> str | None:
    """Notice classes that one side numbers 0, 1, 2, and the other draws in shades of grey, such as 0, 38, 75."""
    counts = confusions.counts[:, 1:]
    for name, table in ("the ground truth", counts), ("the predictions", counts.T):
        shades, indices = np.flatnonzero(table.any(axis=1)), np.flatnonzero(table.any(axis=0))
        if len(shades) < 2 or indices.tolist() != list(range(len(shades))) or shades[1] < _DARK_GREY:
            continue
        partners = table[shades].argmax(axis=1)
        if len(set(partners.tolist())) == len(shades):
            return (
                f"the label {shades[1]} in {name} lies where the other side has {partners[1]}, so it looks like a "
                "grey level. Number the classes in the same way on both sides"
            )
    return None


def _renumbered(confusions: Confusions, is_reduced: bool, num_images: int) -> str | None:
    counts = confusions.counts[:, 1:]
    rows, columns = np.nonzero(counts)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    moved = renumbering(dict(zip(pairs, counts[rows, columns].tolist(), strict=True)), len(counts))
    labels = [predicted for _, predicted in moved]
    if not moved or not (labels == sorted(labels) or len(moved) == len(counts) or num_images >= _MANY_IMAGES):
        return None
    remedy = "Number the classes in the same way on both sides"
    if {predicted - true for true, predicted in moved} == {1 if is_reduced else -1}:
        remedy += f", or {'drop' if is_reduced else 'pass'} reduce_zero_label=True (--reduce-zero-label)"
    examples = ", ".join(f"{true} as {predicted}" for true, predicted in moved[:3])
    return f"the regions of {len(moved)} classes are found, but each is predicted as another ({examples}). {remedy}"
