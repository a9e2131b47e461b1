"""Every kind of PNG gives the pixels that Pillow reads in it."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from hotcoco import InputError
from hotcoco.io._sources.png import read_pair

GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6
CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
WHOLE_BYTES = [(GREY, 8), (GREY, 16), (PALETTE, 8), (RGB, 8), (GREY_ALPHA, 8), (RGBA, 8)]
SMALL = [(colour_type, depth) for colour_type in (GREY, PALETTE) for depth in (1, 2, 4)]
PASSES = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2), (1, 0, 2, 1)]


def chunk(name, contents):
    return struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", zlib.crc32(name + contents))


def noise(colour_type, depth, *, width=13, height=10, interlaced=False):
    """Random bytes under every filter, with the chunks that editors add."""
    rng = np.random.default_rng(0)
    rows = []
    for top, left, down, across in PASSES if interlaced else [(0, 0, 1, 1)]:
        size = (len(range(left, width, across)) * CHANNELS[colour_type] * depth + 7) // 8
        rows += [bytes([row % 5]) + rng.bytes(size) for row in range(top, height, down) if size]
    stream = zlib.compress(b"".join(rows))
    chunks = [chunk(b"IHDR", struct.pack(">IIBB2x?", width, height, depth, colour_type, interlaced))]
    chunks += [chunk(b"tEXt", b"Comment\0PLTE"), chunk(b"gAMA", struct.pack(">I", 45455))]
    chunks.append(chunk(b"sBIT", b"\1" * (3 if colour_type == PALETTE else CHANNELS[colour_type])))
    if colour_type == PALETTE:
        chunks.append(chunk(b"PLTE", rng.bytes(3 * 2**depth)))
    if colour_type in (GREY, PALETTE):
        chunks.append(chunk(b"tRNS", b"\0\1"))
    chunks += [chunk(b"IDAT", stream[:9]), chunk(b"IDAT", stream[9:]), chunk(b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks)


def decoded(path):
    png, _ = read_pair(str(path), str(path))
    return png.labels()


@pytest.mark.parametrize("width", [1, 13, 16])
@pytest.mark.parametrize(
    ("kind", "interlaced"), [(kind, False) for kind in WHOLE_BYTES + SMALL] + [(kind, True) for kind in WHOLE_BYTES]
)
def test_every_kind_gives_pillows_pixels(tmp_path, kind, interlaced, width):
    path = tmp_path / "map.png"
    path.write_bytes(noise(*kind, width=width, interlaced=interlaced))
    png, _ = read_pair(str(path), str(path))
    with Image.open(path) as image:
        image.info.pop("transparency", None)
        if png.has_colour:
            assert np.array_equal(png.colours(), image.convert("RGB"))
        if kind[0] == GREY_ALPHA:
            assert np.array_equal(png.labels(), image.getchannel("L"))
        if not png.has_channels:
            assert np.array_equal(png.labels(), image)


def test_small_interlaced_pixels_are_refused(tmp_path):
    (tmp_path / "map.png").write_bytes(noise(GREY, 1, interlaced=True))
    with pytest.raises(InputError, match=r"map.png is interlaced.*without interlacing"):
        decoded(tmp_path / "map.png")


@pytest.mark.parametrize("kind", [(GREY, 1), (GREY, 8), (PALETTE, 4), (GREY_ALPHA, 8)])
def test_a_damaged_or_cut_file_is_refused_or_read_right(tmp_path, kind):
    path, intact = tmp_path / "map.png", noise(*kind, height=3)
    path.write_bytes(intact)
    expected = decoded(path)
    for position in range(len(intact)):
        for data in intact[:position], intact[:position] + bytes([intact[position] ^ 1]) + intact[position + 1 :]:
            path.write_bytes(data)
            try:
                assert np.array_equal(decoded(path), expected)
            except InputError as error:
                assert "map.png" in str(error)
