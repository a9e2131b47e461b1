"""What the stand-in for panopticapi shares with this package. It is no part of the public interface."""

from hotcoco.panoptic import _report as report
from hotcoco.panoptic._files import match_as_panopticapi
from hotcoco.panoptic._tally import Counts, ImageMatches, totals_of

__all__ = ["Counts", "ImageMatches", "match_as_panopticapi", "report", "totals_of"]
