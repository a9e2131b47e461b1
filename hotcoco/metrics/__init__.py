"""What the pairs score. These functions and the evaluators share their arithmetic."""

from hotcoco.metrics._confusion import confusion_matrix
from hotcoco.metrics._curves import average_precision, precision_recall_curve

__all__ = ["average_precision", "confusion_matrix", "precision_recall_curve"]
