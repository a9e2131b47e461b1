"""Image files: opening them, and reading their sizes from their headers."""

import dataclasses
import os
from typing import Any, BinaryIO

from hotcoco._data import units
from hotcoco._data.dataset import Dataset, Role
from hotcoco._utils.errors import InputError, import_extra
from hotcoco._utils.files import FilePath
from hotcoco._utils.inputs import note_inputs
from hotcoco.io._image_index import ImageIndex, ImageName
from hotcoco.io._names import IMAGE_SUFFIXES, paths_within, without_suffix
from hotcoco.io._sources.folders import files_in

# Not all of Pillow's: it runs a program for EPS. It reads HEIF only once a plugin has been registered.
_ENCODINGS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "TIFF", "GIF", "PPM", "JPEG2000", "HEIF")
_SIGNATURE_BYTES = 16
_ORIENTATION, _TURNED = 0x0112, (5, 6, 7, 8)  # EXIF's tag, and its values that swap width and height.


def image_header(path: str, *, verifies: bool = False) -> tuple[int, int, str | None]:
    """Give the width and height at which an image is shown, and its encoding, or None if the file is damaged.

    No pixel is decoded. Only `verifies` reads a whole PNG file, unless its end is missing.
    """
    pillow = import_extra("PIL.Image", "formats")
    note_inputs([path])
    with open(path, "rb") as file:
        try:
            image = opened_image(pillow, file)
            is_turned = "exif" in image.info and image.getexif().get(_ORIENTATION) in _TURNED
        except (OSError, SyntaxError, ValueError, pillow.DecompressionBombError):
            raise InputError(f"{path} is not an image whose size can be read") from None
        width, height = image.size[::-1] if is_turned else image.size
        try:
            if image.format == "PNG" and (verifies or not _has_its_end(file)):
                image.verify()
        except (OSError, SyntaxError, ValueError, LookupError):
            return width, height, None
    return width, height, image.format


def opened_image(pillow: Any, file: BinaryIO) -> Any:
    """Give a file to the reader whose signature it has, whatever its suffix.

    `Image.open` refuses aerial images as too large, and Ultralytics replaces it by one that installs a package whenever
    a file is no image.
    """
    pillow.init()
    start = file.read(_SIGNATURE_BYTES)
    file.seek(0)
    for encoding in _ENCODINGS:
        reader, has_signature = pillow.OPEN.get(encoding, (None, None))
        verdict = has_signature(start) if has_signature else False
        if verdict and not isinstance(verdict, str):  # Text says that this build of Pillow lacks the codec.
            return reader(file)
    raise ValueError("it is in no format that can be read")


def decodable_image(pillow: Any, file: BinaryIO) -> Any:
    """Open an image whose pixels will be read, and so must fit in memory."""
    image = opened_image(pillow, file)
    if pillow.MAX_IMAGE_PIXELS and image.width * image.height > 2 * pillow.MAX_IMAGE_PIXELS:
        raise ValueError(f"it has more than {2 * pillow.MAX_IMAGE_PIXELS:,} pixels, which is Pillow's limit")
    return image


def _has_its_end(file: BinaryIO) -> bool:
    file.seek(-8, os.SEEK_END)
    return file.read(4) == b"IEND"


def with_image_sizes(dataset: Dataset, folder: FilePath) -> Dataset:
    """Give the images that state no size that of their file in `folder`, and the coordinates in pixels."""
    images = dict(dataset.images or {each: {"id": each} for each in dataset.annotations.images.ids})
    lacking = [each for each, record in images.items() if units.size_of(record) is None]
    if not lacking:
        return dataset
    paths = files_in(folder, tuple(IMAGE_SUFFIXES), recursive=True)
    files = {path: {"file_name": name} for path, name in zip(paths, paths_within(folder, paths), strict=True)}
    index, missing, unused = ImageIndex(files), [], dict(files)
    for each in lacking:
        name = ImageName.of(each, images[each])
        found = index.find(name)
        if len(found) > 1:
            raise InputError(f"both {found[0]} and {found[1]} could be the image {name}. Name the folder of its split")
        if found:
            images[each] = files[found[0]] | images[each] | _size(found[0])
            unused.pop(found[0], None)
        else:
            missing.append(name)
    if missing and not dataset.in_pixels:
        count = f"{len(missing)} of the {len(images)} images"
        raise InputError(f"{os.fsdecode(folder)} lacks {count} of {dataset.name}, such as {missing[0]}")
    if dataset.role is Role.TRUTH and not dataset.in_pixels and not dataset.lists_all_images:
        for path, record in unused.items():  # Detections on images without objects need their sizes too.
            image_id = without_suffix(record["file_name"])
            images.setdefault(image_id, {"id": image_id} | record | _size(path))
    return dataclasses.replace(units.in_pixels(dataset, images), images=images)


def _size(path: str) -> dict[str, int]:
    width, height, _ = image_header(path)
    return {"width": width, "height": height}
