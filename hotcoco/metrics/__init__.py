"""What the pairs score. These functions and the evaluators share their arithmetic."""

from hotcoco.metrics._confusion import confusion_matrix
from hotcoco.metrics._curves import average_precision, precision_recall_curve
from hotcoco.metrics._panoptic import panoptic_quality

__all__ = ["average_precision", "confusion_matrix", "panoptic_quality", "precision_recall_curve"]
