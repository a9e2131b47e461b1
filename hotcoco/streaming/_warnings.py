"""Warnings for a batch that has a well-defined score, but is probably a mistake."""

from collections.abc import Collection
from typing import Any

from hotcoco._core.checks import describe_unknown_category
from hotcoco._io.results import id_type_mismatch_note
from hotcoco._io.table import Table
from hotcoco._utils.errors import warn
from hotcoco.streaming._keys import Key, name_of

_LARGEST_NORMALISED = 1.5  # A normalised box may reach a little beyond its image.


class BatchWarnings:
    """A mistake usually recurs in every batch. Its warning keeps naming the first case, so Python shows it once."""

    def __init__(self) -> None:
        self._first_messages: dict[str, str] = {}

    def _warn(self, kind: str, message: str) -> None:
        warn(self._first_messages.setdefault(kind, message))

    def warn_of_repeat(self, image: Key) -> None:
        self._warn(
            "repeat",
            f"some images have come twice, starting with {name_of(image)}, and only their first predictions count. "
            "If a new epoch has begun, call reset() first.",
        )

    def warn_of_boxes(self, table: Table, option: str, box_format: str) -> None:
        boxes = table.column("bbox").values
        negative = boxes[:, 2:] < 0
        if negative.any():
            self._warn(
                f"negative {table.name}",
                f"{table.describe(int(negative.argmax()) // 2)} has a box of negative size. "
                f"Are the {table.name}s' 'boxes' really {box_format}? If not, set {option}.",
            )
        if len(boxes) and 0 < boxes.max() <= _LARGEST_NORMALISED:
            self._warn(
                f"normalised {table.name}",
                f"{table.describe(0)} and the other 'boxes' of its batch look normalised to 0..1. Boxes must be in "
                "pixels: multiply them by the image's width and height.",
            )

    def warn_of_retyped_labels(self, table: Table, known: Collection[Any]) -> None:
        """Without `gt` any label is a class, but "1" beside the targets' 1 is hardly meant as another."""
        labels = table.categories
        if len({*map(type, labels.ids), *map(type, known)}) > 1:
            for label in labels.ids:
                if label not in known and (hint := id_type_mismatch_note(label, known)):
                    first = table.describe(labels.first_row_of(label))
                    return self._warn("retyped", f"{first} has the label {label!r}, which the truth lacks{hint}.")

    def warn_of_unknown_categories(self, table: Table, known: Collection[Any]) -> None:
        labels = table.categories
        for label in labels.ids:
            if label not in known and label is not None:
                problem = describe_unknown_category(label, labels.ids, known)
                return self._warn("category", f"{table.describe(labels.first_row_of(label))} has {problem}")
