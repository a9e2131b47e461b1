"""The skeletons that have names: each keypoint's sigma, and where COCO-WholeBody (Jin et al., 2020) keeps its parts."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray

# fmt: off
_WHOLEBODY_THOUSANDTHS = {
    "keypoints": (26, 25, 25, 35, 35, 79, 79, 72, 72, 62, 62, 107, 107, 87, 87, 89, 89),
    "foot_kpts": (68, 66, 66, 92, 94, 94),
    "face_kpts": (
        42, 43, 44, 43, 40, 35, 31, 25, 20, 23, 29, 32, 37, 38, 43, 41, 45,  # jaw
        13, 12, 11, 11, 12, 12, 11, 11, 13, 15,  # brows
        9, 7, 7, 7, 12, 9, 8, 16, 10,  # nose
        17, 11, 9, 11, 9, 7, 13, 8, 11, 12, 10, 34,  # eyes
        8, 8, 9, 8, 8, 7, 10, 8, 9, 9, 9, 7, 7, 8, 11, 8, 8, 8, 10, 8,  # mouth
    ),
    **dict.fromkeys(
        ("lefthand_kpts", "righthand_kpts"),
        (29, 22, 35, 37, 47, 26, 25, 24, 35, 18, 24, 22, 26, 17, 21, 21, 32, 20, 19, 22, 31),
    ),
}
# fmt: on

PARTS: dict[str, tuple[str, ...]] = {
    "body": ("keypoints",),
    **{part: (f"{part}_kpts",) for part in ("foot", "face", "lefthand", "righthand")},
    "wholebody": tuple(_WHOLEBODY_THOUSANDTHS),
}
"""The fields that hold each part's points."""


def score_field(part: str) -> str:
    return "score" if part == "body" else f"{part}_score"


def point_count(field: str) -> int:
    return len(_WHOLEBODY_THOUSANDTHS[field])


def part_sigmas(part: str) -> NDArray[np.float64]:
    return np.fromiter(itertools.chain(*map(_WHOLEBODY_THOUSANDTHS.__getitem__, PARTS[part])), np.float64) / 1000


def _from_tenfold(nose: Iterable[float], pairs: Iterable[float]) -> NDArray[np.float64]:
    """These were published at ten times their size. Dividing here gives their exact bits."""
    return np.array([*nose, *np.repeat(list(pairs), 2)], np.float64) / 10.0


_LIMBS = (0.79, 0.72, 0.62, 1.07, 0.87, 0.89)  # Shoulders, elbows, wrists, hips, knees and ankles.
_PERSON_SIGMAS = _from_tenfold([0.26], (0.25, 0.35, *_LIMBS))


def person_sigmas() -> NDArray[np.float64]:
    """Give the spread of annotators' clicks for each of COCO's 17 keypoints, from the nose down to the ankles."""
    return _PERSON_SIGMAS.copy()


SIGMAS: dict[str, Callable[[], NDArray[np.float64]]] = {
    "coco": person_sigmas,
    "crowdpose": lambda: _from_tenfold((), (*_LIMBS, 0.79)),  # The last two are the head and the neck.
    "wholebody": lambda: part_sigmas("wholebody"),
}
