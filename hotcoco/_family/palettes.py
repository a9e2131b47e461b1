"""Noticing that a program has renumbered the palettes of label maps. A palette's indices are its labels."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from hotcoco.io.internal import Png

Colour: TypeAlias = tuple[int, ...]

_BLACK_AND_WHITE = [(0, 0, 0), (255, 255, 255)]
_FULL_PALETTE = 256


class UsedColours(NamedTuple):
    """The colours that a file uses, each with the first label that has it."""

    path: str
    label_of: dict[Colour, int]
    has_only_levels: bool = False  # Whether its palette is a few greys, as an optimizer makes of a greyscale file.

    @classmethod
    def of(cls, png: Png, labels: Iterable[int]) -> "UsedColours":
        if not png.has_palette:
            return cls(png.path, {(level, level, level): level for level in set(labels)})
        palette = png.palette()
        label_of = {palette[label]: palette.index(palette[label]) for label in set(labels) if label < len(palette)}
        is_few = len(palette) < _FULL_PALETTE and palette != _BLACK_AND_WHITE
        are_levels = is_few and len(set(palette)) == len(palette) and all(len(set(each)) == 1 for each in palette)
        return cls(png.path, label_of, are_levels)


class PaletteCheck:
    """Looks at one file after another."""

    def __init__(self) -> None:
        self._first_use: dict[Colour, tuple[str, int]] = {}
        self._moved: dict[Colour, str] = {}
        self._lost_level: str | None = None

    def see(self, files: Iterable[UsedColours]) -> None:
        for path, label_of, has_only_levels in files:
            for colour, label in label_of.items():
                first_path, first_label = self._first_use.setdefault(colour, (path, label))
                if label != first_label and colour not in self._moved:
                    self._moved[colour] = f"the label {first_label} in {first_path}, but {label} in {path}"
                if has_only_levels and label != colour[0] and self._lost_level is None:
                    self._lost_level = f"the grey level {colour[0]} in {path} is the label {label}"

    def mistake(self) -> str | None:
        rule = "A palette's indices are scored, and not its colours"
        if len(self._moved) > 1:  # One alone may be chance.
            colour, uses = list(self._moved.items())[1]
            return f"the colour {colour} is {uses}. {rule}: save all files with one palette"
        if self._lost_level is not None:
            return f"{self._lost_level}. {rule}: if an optimizer has made this palette, save the file in greyscale"
        return None
