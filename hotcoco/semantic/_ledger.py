"""What tells label maps apart."""

import hashlib
import os
from collections.abc import Sequence

import numpy as np

from hotcoco._family.ledger import Image, Key, Ledger, unnamed_keys
from hotcoco.semantic._sources import Counted, Pair


class CountLedger(Ledger):
    """The bytes of each image's or batch's `OVERLAP` records, and its number of images."""

    def __init__(self) -> None:
        super().__init__()
        self._paths_of: dict[tuple[str, str], dict[str, int]] = {}  # No pickle has these.

    def add_counted(self, pairs: Sequence[Pair], counts: Sequence[Counted]) -> None:
        images = []
        key: Key
        for pair, counted, key in zip(pairs, counts, unnamed_keys(len(pairs)), strict=True):
            overlaps, truth = counted.overlaps, 0
            if pair.image_id is not None:
                key = pair.image_id
                truth = int((overlaps["gt"] + np.int64(1)) ** 3 @ overlaps["pixels"])
            elif counted.gt_digest is not None:
                key = self._key_of_file(pair.gt_name, counted.gt_digest, is_blank=not np.ptp(overlaps["gt"]))
            images.append(Image(key, truth, (overlaps.tobytes(), counted.num_images)))
        self.add(images)

    def _key_of_file(self, path: str, digest: bytes, *, is_blank: bool) -> tuple[str, str, int]:
        """Know a file by its name and its bytes, which are the same wherever its folder is mounted.

        Equal files in two folders of one evaluator are two images, so they are numbered. Blank maps of one name are
        too common to be taken for copies, as in the slices of scans, so their place counts too.
        """
        path = os.path.abspath(path)
        if is_blank:
            digest = hashlib.sha256(digest + os.fsencode(path)).digest()
        known_by = os.path.basename(path), digest[:8].hex()
        number_of = self._paths_of.setdefault(known_by, {})
        return *known_by, number_of.setdefault(path, len(number_of))

    def name_of(self, key: Key) -> str:
        return super().name_of(key[0] if isinstance(key, tuple) else key)
