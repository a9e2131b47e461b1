"""One image's dict of arrays, as a geometry reads its shapes from it."""

from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import NDArray

from hotcoco._data.arrays import read_column
from hotcoco._data.dataset import ReadOptions
from hotcoco._utils.errors import InputError

Value = TypeVar("Value")


class BatchFields:
    """One image's prediction or target, with errors that name the image and the key."""

    def __init__(self, given: Any, image: str, options: ReadOptions, *, is_truth: bool) -> None:
        self._given, self._image, self._side = given, image, "target" if is_truth else "prediction"
        self.is_truth, self.box_format = is_truth, options.box_format_of(is_truth)
        self.mask_threshold = None if is_truth or options.mask_threshold is None else float(options.mask_threshold)

    def has(self, key: str) -> bool:
        return self._given.get(key) is not None

    def read(self, key: str, convert: Callable[..., Value], *arguments: Any) -> Value:
        if (value := self._given.get(key)) is None:
            raise self._missing(key)
        try:
            return convert(value, *arguments)
        except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
            raise InputError(f"{self._image}, the {self._side}'s {key!r}: {error}") from error

    def read_optional(self, key: str, count: int, default: Callable[[], NDArray[Any]]) -> NDArray[Any]:
        """Read a number for each of a target's objects. A prediction always gets the default."""
        return self.read(key, read_column, count) if self.is_truth and self.has(key) else default()

    def _missing(self, key: str) -> InputError:
        present = [name for name in self._given if self.has(name)]
        message = f"{self._image}: the {self._side} has no {key!r}. It has {present}."
        if present == ["image_id"]:
            message += " To take the objects from an annotation file, give StreamingEval its gt."
        return InputError(message)
