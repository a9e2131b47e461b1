from typing import Any

import numpy as np
from numpy.typing import NDArray

def to_xywh(boxes: NDArray[Any], box_format: str) -> NDArray[np.float64]: ...
def code_labels(labels_by_image: list[list[Any]]) -> tuple[NDArray[np.int32], NDArray[np.int32], dict[Any, int]]: ...
def split_by_image(
    records: NDArray[Any], images: NDArray[np.int32], num_images: int
) -> tuple[list[bytes], NDArray[np.int32]]: ...
