"""Label maps from PNG files, with a palette's indices and not its colours.

kornia-rs decodes them, faster than Pillow, though it holds the GIL meanwhile.
"""

import struct
import zlib
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError, import_extra

MAX_PIXELS = 500_000_000  # A file of a megabyte can hold a thousand times as many bytes of pixels.

_SIGNATURE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_HEADER = struct.Struct(">16sIIBB2x?")
_AFTER_HEADER = _HEADER.size + 4  # And its checksum.
_CHUNK = struct.Struct(">I4s")  # Its length and name. Its contents and their checksum follow.
_GREY, _RGB, _PALETTE, _GREY_ALPHA, _RGBA = 0, 2, 3, 4, 6  # The header's colour types.
_SAVE_AS_LABELS = "Save each pixel's class or object number in a greyscale or palette PNG"


class Png(NamedTuple):
    """A file's bytes, and what its header says."""

    path: str
    data: bytes
    width: int
    height: int
    bit_depth: int
    colour_type: int
    is_interlaced: bool

    @property
    def has_colour(self) -> bool:
        return self.colour_type in (_RGB, _PALETTE, _RGBA)

    @property
    def has_palette(self) -> bool:
        return self.colour_type == _PALETTE

    @property
    def has_channels(self) -> bool:
        return self.colour_type in (_RGB, _GREY_ALPHA, _RGBA)

    def colours(self) -> NDArray[np.uint8]:
        """Decode a PNG that `has_colour`, as (height, width, 3). A palette is expanded, and alpha is dropped."""
        if not self.has_palette:
            return np.ascontiguousarray(self._samples()[..., :3])
        colour_of = np.array(self.palette() + [(0, 0, 0)] * 256, np.uint8)  # An index beyond it is black.
        return colour_of.take(self.labels(), axis=0)

    def labels(self) -> NDArray[np.uint8]:
        """Decode the grey levels or palette indices, of shape (height, width). Sixteen bits give wider integers."""
        if self.bit_depth > 8 and self.has_channels:
            raise InputError(f"{self.path} has several 16-bit channels. {_SAVE_AS_LABELS}")
        samples = self._samples()
        labels = np.ascontiguousarray(samples[..., 0])
        if self.colour_type in (_RGB, _RGBA) and any((samples[..., other] != labels).any() for other in (1, 2)):
            raise InputError(f"{self.path} holds colours, not labels. {_SAVE_AS_LABELS}")
        if self.colour_type in (_GREY_ALPHA, _RGBA) and not np.ptp(labels) and np.ptp(samples[..., -1]):
            raise InputError(f"{self.path} has one colour, and its shapes are in its alpha channel. {_SAVE_AS_LABELS}")
        if self.colour_type == _GREY and self.bit_depth in (2, 4):
            labels *= 255 // (2**self.bit_depth - 1)  # An optimizer stores the levels 0, 85, 170 and 255 in two bits.
        return labels

    def palette(self) -> list[tuple[int, ...]]:
        """Give the colour of each index of a palette PNG."""
        start = _AFTER_HEADER
        while start + _CHUNK.size <= len(self.data):
            length, name = _CHUNK.unpack_from(self.data, start)
            start += _CHUNK.size
            if name == b"PLTE":
                channels = self.data[start : start + length]
                return list(zip(channels[0::3], channels[1::3], channels[2::3], strict=False))
            start += length + 4
        raise _unreadable(self.path, "its palette is missing")

    def _samples(self) -> NDArray[np.uint8]:
        """Decode what is stored, of shape (height, width, channels).

        The library takes neither grey with alpha nor pixels smaller than a byte. A PNG compresses bytes, whatever they
        stand for, so such a file is decoded under the header of a kind that has the same bytes.
        """
        if self.colour_type == _GREY_ALPHA and self.bit_depth == 8:
            return self._restated(self.width, 16, _GREY)._samples().astype(">u2").view(np.uint8)
        if self.bit_depth in (1, 2, 4) and not self.has_channels:
            return self._small_samples()
        from kornia_rs import io as library

        decode = library.decode_image_png_u16 if self.bit_depth == 16 else library.decode_image_png_u8
        mode = {_RGB: "rgb", _RGBA: "rgba"}.get(self.colour_type, "mono")
        try:
            samples: NDArray[np.uint8] = decode(self.data, (self.height, self.width), mode)
        except Exception as error:  # The library has no class of its own.
            raise _unreadable(self.path, error) from None
        return samples

    def _small_samples(self) -> NDArray[np.uint8]:
        if self.is_interlaced:
            raise InputError(f"{self.path} is interlaced, with under 8 bits to a pixel. Save it without interlacing")
        shifts = np.arange(8 - self.bit_depth, -1, -self.bit_depth)
        pixels_of_byte = (np.arange(256)[:, None] >> shifts) % 2**self.bit_depth
        bytes_in_row = (self.width * self.bit_depth + 7) // 8
        packed = self._restated(bytes_in_row, 8, self.colour_type)._samples()
        pixels: NDArray[np.uint8] = pixels_of_byte.astype(np.uint8).take(packed, axis=0)
        return pixels.reshape(self.height, -1, 1)[:, : self.width]

    def _restated(self, width: int, bit_depth: int, colour_type: int) -> "Png":
        if not self.data.startswith(_with_checksum(self.data[: _HEADER.size])):
            raise _unreadable(self.path, "its header is damaged")
        fields = (width, self.height, bit_depth, colour_type, self.is_interlaced)
        header = _with_checksum(_HEADER.pack(_SIGNATURE, *fields))
        return Png(self.path, header + self.data[_AFTER_HEADER:], *fields)


def require_decoder(extra: str) -> None:
    """Say that `extra` has the library, if it is missing. Call this before decoding."""
    import_extra("kornia_rs", extra)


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
    _, width, height, bit_depth, colour_type, is_interlaced = _HEADER.unpack_from(data)
    if width * height > MAX_PIXELS:
        raise InputError(f"{path} is {width}x{height} pixels, above the limit of {MAX_PIXELS:,}. Score it in tiles")
    return Png(path, data, width, height, bit_depth, colour_type, is_interlaced)


def _with_checksum(header: bytes) -> bytes:
    return header + zlib.crc32(header[header.index(b"IHDR") :]).to_bytes(4, "big")


def _unreadable(path: str, cause: object) -> InputError:
    return InputError(f"{path} cannot be read as a PNG: {cause}")
