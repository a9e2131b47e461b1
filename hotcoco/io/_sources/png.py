"""Label maps from PNG files, with their pixels exactly as stored.

Pillow decodes them. The faster decoders lack wheels for Windows, hold the GIL, or give a palette's colours in the place
of its indices.
"""

import io
import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError, import_extra

MAX_PIXELS = 500_000_000  # A file of a megabyte can hold a thousand times as many bytes of pixels.

_SIGNATURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER = struct.Struct(">16sIIBB")
_RGB, _PALETTE, _GREY_ALPHA, _RGBA = 2, 3, 4, 6  # The header's colour types.


class Png(NamedTuple):
    """A file's bytes, and what its header says."""

    path: str
    data: bytes
    width: int
    height: int
    bit_depth: int
    colour_type: int

    @property
    def has_colour(self) -> bool:
        return self.colour_type in (_RGB, _PALETTE, _RGBA)

    @property
    def has_palette(self) -> bool:
        return self.colour_type == _PALETTE

    @property
    def has_channels(self) -> bool:
        return self.colour_type in (_RGB, _GREY_ALPHA, _RGBA)

    @property
    def has_alpha(self) -> bool:
        return self.colour_type in (_GREY_ALPHA, _RGBA)

    def alpha(self) -> NDArray[np.uint8]:
        """Decode the opacity, of shape (height, width)."""
        return self._decode("RGBA")[..., 3]

    def colours(self) -> NDArray[np.uint8]:
        """Decode the pixels as RGB, of shape (height, width, 3). A palette is expanded, and alpha is dropped."""
        return self._decode("RGB")

    def values(self) -> NDArray[np.uint8]:
        """Decode the grey levels or palette indices, of shape (height, width). Sixteen bits give wider integers."""
        return self._decode(None)

    def palette(self) -> list[tuple[int, ...]]:
        """Give the colour of each index of a palette PNG."""
        _, channels = self._open().palette.getdata()
        return [tuple(channels[start : start + 3]) for start in range(0, len(channels), 3)]

    def _open(self) -> Any:
        return import_extra("PIL.PngImagePlugin", "panoptic").PngImageFile(io.BytesIO(self.data))

    def _decode(self, mode: str | None) -> NDArray[np.uint8]:
        try:
            self._open().verify()  # Decoding alone skips the pixels' checksums.
            image = self._open()
            if self.has_palette and image.palette is None:
                raise ValueError("its palette is missing")
            image.info.pop("transparency", None)
            if mode is None and image.mode in ("L", "P"):
                return _decoded_in_place(image)
            return np.asarray(image if mode in (None, image.mode) else image.convert(mode))
        except (OSError, SyntaxError, ValueError, IndexError) as error:
            raise _unreadable(self.path, error) from None


def _decoded_in_place(image: Any) -> NDArray[np.uint8]:
    """Give Pillow an array to decode into. `np.asarray` makes two more copies, whose fresh pages are slow to get."""
    pixels = np.zeros((image.height, image.width), np.uint8)
    view = import_extra("PIL.Image", "panoptic").frombuffer(image.mode, image.size, pixels, "raw", image.mode, 0, 1)
    image.im = view.im
    image.load()
    if image.im is not view.im:
        raise RuntimeError("Pillow has not decoded into the array that it was given")
    return pixels


def read_pair(gt_path: str, pred_path: str) -> tuple[Png, Png]:
    """Read one image's two files, which must be of one size."""
    gt, pred = _read(gt_path), _read(pred_path)
    if (gt.width, gt.height) != (pred.width, pred.height):
        raise InputError(
            f"{pred_path} is {pred.width}x{pred.height} pixels, but {gt_path} is {gt.width}x{gt.height} pixels. "
            "Resize the prediction, with nearest-neighbour interpolation"
        )
    return gt, pred


def _read(path: str) -> Png:
    with open(path, "rb", buffering=0) as file:
        data = file.readall()
    if len(data) < _HEADER.size or not data.startswith(_SIGNATURE):
        is_jpeg = data.startswith(b"\xff\xd8")
        raise _unreadable(path, "it is a JPEG, whose compression changes labels" if is_jpeg else "it has no PNG header")
    _, width, height, bit_depth, colour_type = _HEADER.unpack_from(data)
    if width * height > MAX_PIXELS:
        raise InputError(f"{path} is {width}x{height} pixels, above the limit of {MAX_PIXELS:,}. Score it in tiles")
    return Png(path, data, width, height, bit_depth, colour_type)


def _unreadable(path: str, cause: object) -> InputError:
    return InputError(f"{path} cannot be read as a PNG: {cause}")
