"""What tells images apart: the id, or for an image that has none, bytes that no other image has."""

import os
from typing import Any, TypeAlias

Key: TypeAlias = int | str | bytes

_RANDOM_BYTES = 16


def unnamed_keys(count: int) -> list[bytes]:
    """The system's randomness, since ranks seed Python's alike. It lets a second `synchronize` know these again."""
    batch = os.urandom(_RANDOM_BYTES)
    return [batch + b"%d" % index for index in range(count)]


def is_unnamed(key: Any) -> bool:
    return isinstance(key, bytes)


def name_of(key: Any) -> str:
    return f"image {int(key[_RANDOM_BYTES:])} of the batch" if is_unnamed(key) else f"image {key!r}"
