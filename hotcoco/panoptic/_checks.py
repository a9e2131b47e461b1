"""Probable mistakes that only a whole dataset shows. Those of one image are found as it is matched."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from hotcoco._utils.errors import warn
from hotcoco._utils.renumbering import renumbering
from hotcoco.panoptic._tally import Category, Counts

_REPEATS_NEEDED = 2  # Segments of each mislabelled class, on average. One apiece may be chance.


def conflicting_categories(categories: Mapping[int, Category], pred_document: object, pred_name: str) -> str | None:
    """Notice that the predictions list categories of their own, which give one name another id."""
    listed = pred_document.get("categories") if isinstance(pred_document, Mapping) else None
    id_of = {category.name: key for key, category in categories.items()}
    for category in listed if isinstance(listed, list) else []:
        name, key = (category.get("name"), category.get("id")) if isinstance(category, Mapping) else (None, None)
        if not (isinstance(name, str) and isinstance(key, int) and name in id_of):
            continue
        if key not in categories or categories[key].name != name:
            return (
                f"{pred_name} gives the category {name!r} the id {key}, and the ground truth gives it {id_of[name]}. "
                "Categories are joined by id, so write the ground truth's ids"
            )
    return None


def check_file_names(paths: Sequence[tuple[str, str]], pred_name: str) -> None:
    """Warn if both sides have the same file names, but the image ids pair them in another way."""
    gt_names, pred_names = ([os.path.basename(pair[side]) for pair in paths] for side in (0, 1))
    if gt_names != pred_names and sorted(gt_names) == sorted(pred_names):
        gt_name, name = next(pair for pair in zip(gt_names, pred_names, strict=True) if pair[0] != pair[1])
        warn(
            f"{pred_name} gives {name} the image id that the ground truth gives {gt_name}. "
            "Images are joined by id, so write the ground truth's ids"
        )


def empty_side(totals: Mapping[int, Counts]) -> str | None:
    """Explain a score that is zero or undefined for lack of segments."""
    if not any(counts.tp + counts.fn for counts in totals.values()):
        return 'the ground truth has no segment to score: check its "annotations", and that not all are crowds'
    if not any(counts.tp + counts.fp for counts in totals.values()):
        return 'the predictions have no segment outside void and crowds, so PQ is 0: check their "segments_info"'
    return None


def renumbered_categories(totals: Mapping[int, Counts], pairs: Iterable[tuple[int, int]]) -> str | None:
    """Explain segments that are found, but that consistently have another category's id."""
    mislabelled = Counter(pairs)
    correct = {(key, key): counts.tp for key, counts in totals.items() if counts.tp}
    moved = renumbering(correct | dict(mislabelled), len(totals))
    if not moved or sum(mislabelled[pair] for pair in moved) < _REPEATS_NEEDED * len(moved):
        return None
    examples = ", ".join(f"{true} as {predicted}" for true, predicted in moved[:3])
    return (
        f"the segments of {len(moved)} categories are found, but each is predicted as another ({examples}). "
        "Write the ground truth's category ids, not the model's class indices"
    )
