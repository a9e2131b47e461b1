from typing import Any

from numpy.typing import NDArray

def take_pages_of(array: NDArray[Any]) -> None: ...
