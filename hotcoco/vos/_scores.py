"""From a sequence's counts to its objects' scores."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco.vos._frames import COUNTS, NUMBERED, ONLY_VOID, ONLY_WHITE, Frame

STATS = ("J&F", "J", "F")

ObjectRow: TypeAlias = dict[str, Any]


def sequence_counts(frames: Sequence[Frame]) -> NDArray[np.void]:
    """Join the frames' counts. On a side that numbers its objects, what a frame took for a white object is void."""
    counts = np.frombuffer(b"".join(frame.counts for frame in frames), COUNTS).copy()
    rows_in_frame = [len(frame.counts) // COUNTS.itemsize for frame in frames]
    for side in "gt", "pred":
        evidence = [getattr(frame, f"{side}_evidence") for frame in frames]
        if NUMBERED in evidence:
            is_void = np.repeat(evidence, rows_in_frame) == ONLY_WHITE
            for column in side, f"{side}_contour", "shared", "gt_near", "pred_near":
                counts[column][is_void] = 0
    return counts


def object_rows(sequence: str, counts: NDArray[np.void], num_frames: int) -> list[ObjectRow]:
    """Score each object of the ground truth. A frame in which neither side has it scores 1."""
    labels, positions, appearances = np.unique(counts["label"], return_inverse=True, return_counts=True)
    absences = num_frames - appearances
    j = (np.bincount(positions, _region_similarity(counts)) + absences) / num_frames
    f = (np.bincount(positions, _contour_accuracy(counts)) + absences) / num_frames
    rows = []
    for position in np.unique(positions[counts["gt"] > 0]):
        label = int(labels[position])
        name = f"{sequence}_{label}"
        scores = _named(j[position], f[position])
        rows.append({"id": name, "name": name, "sequence": sequence, "object": label, **scores, "frames": num_frames})
    return rows


def _region_similarity(counts: NDArray[np.void]) -> NDArray[np.float64]:
    return _share(counts["shared"], counts["gt"] + counts["pred"] - counts["shared"])


def _contour_accuracy(counts: NDArray[np.void]) -> NDArray[np.float64]:
    precision = _share(counts["pred_near"], counts["pred_contour"])
    recall = _share(counts["gt_near"], counts["gt_contour"])
    total = precision + recall
    return 2 * precision * recall / np.where(total > 0, total, 1)


def _share(part: NDArray[np.int64], whole: NDArray[np.int64]) -> NDArray[np.float64]:
    """Divide, and give 1 where there is nothing to find."""
    return np.where(whole > 0, part / np.maximum(whole, 1), 1.0)


def stats(rows: Sequence[ObjectRow]) -> dict[str, float]:
    if not rows:
        return dict.fromkeys(STATS, -1.0)
    return _named(np.mean([row["J"] for row in rows]), np.mean([row["F"] for row in rows]))


def _named(j: Any, f: Any) -> dict[str, float]:
    return {"J&F": float(j + f) / 2, "J": float(j), "F": float(f)}


def probable_mistake(sequence: str, frames: Sequence[Frame], counts: NDArray[np.void]) -> tuple[str, str] | None:
    """Give the name and message of a warning about a sequence. It changes no score."""
    if not frames:
        return "short sequence", (
            f"sequences of one or two frames are left out, starting with {sequence!r}, since the first and last "
            "frames are not scored. To score those, pass skip_first_and_last=False (--all-frames)"
        )
    true, predicted = (set(counts["label"][counts[side] > 0].tolist()) for side in ("gt", "pred"))
    for side, labels in ("gt", true), ("pred", predicted):
        if not labels and any(getattr(frame, f"{side}_evidence") == ONLY_VOID for frame in frames):
            return "only void", (
                f"{side} has only 0 and 255 in {sequence!r}, and in a palette PNG 255 is void. "
                "If these are black and white masks, save them as greyscale"
            )
    if not true:
        return (
            "no object",
            f"sequences whose scored frames have no true object are left out, starting with {sequence!r}",
        )
    if added := predicted - true:
        return "added object", (
            f"objects that the ground truth lacks are not scored, starting with label {min(added)} in {sequence!r}. "
            "Objects pair by label, so number them in the same way on both sides"
        )
    return None
