from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Record: TypeAlias = dict[str, Any]

def members_of(gts: Any, dts: Any, image_id: object, category_id: object) -> tuple[list[_Record], list[_Record]]: ...
def best_first(detections: Iterable[_Record], max_det: int | None) -> list[_Record]: ...
def similarity_matrix(ious: ArrayLike, num_dt: int, num_gt: int) -> NDArray[np.float64] | None: ...
def match_record(
    gts: Iterable[_Record],
    dts: Iterable[_Record],
    ious: ArrayLike,
    iou_thrs: ArrayLike,
    image_id: object,
    category_id: object,
    area_range: Sequence[float],
    max_det: int | None,
    default_area: Callable[[_Record, Any], float],
    context: object,
) -> _Record: ...
def match_records(
    gts: Mapping[Any, list[_Record]],
    dts: Mapping[Any, list[_Record]],
    ious: dict[Any, Any],
    iou_thrs: ArrayLike,
    keys: tuple[list[Any], list[Any], list[Any], Any],
    image_at: dict[Any, int],
    category_at: dict[Any, int],
) -> list[_Record | None]: ...
