"""torchmetrics' `MeanAveragePrecision`, with the same arguments and numbers. It needs neither of its backends."""

from hotcoco._utils.errors import import_extra

import_extra("torchmetrics", "torchmetrics")

from hotcoco.torchmetrics._metric import MeanAveragePrecision  # noqa: E402

__all__ = ["MeanAveragePrecision"]
