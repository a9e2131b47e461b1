"""How much the scores would change on other images of the same kind."""

from dataclasses import dataclass

from hotcoco.analysis import _common
from hotcoco.analysis._common import Analysis, Row, score_of
from hotcoco.analysis._uncertainty import method, resampled, score_interval, supports
from hotcoco.analysis._units import GroupBy, units_of
from hotcoco.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class Interval(Analysis):
    """The scores of one model, each with its interval.

    Attributes
    ----------
    stats : dict
        The headline `AP`, and its interval from `low` to `high`.
    scores : dict of str to dict
        The `value`, `low` and `high` of each AP and AR in `Result.stats`.
    per_class : list of dict
        Each class's `id`, `name`, `num_gt`, `AP`, `low` and `high`.
    resamples, confidence, seed
        As they were given.
    units : int
        How many independent images or groups have objects. With fewer than six, a score or a class has no interval.
    group_by : str
        The key that the images of one unit share. It is "id" where each image is a unit.
    """

    __module__ = "hotcoco.analysis"

    scores: dict[str, Row]
    per_class: list[Row]
    resamples: int
    confidence: float
    seed: int
    units: int | None = None
    group_by: str = "id"

    @property
    def method(self) -> str:
        """A sentence on what the intervals are, or on why there are none."""
        return method(self.units, self.group_by, self.resamples, self.confidence)

    def __str__(self) -> str:
        table = _common.table("score", self.scores.items(), ("value", "low", "high"))
        return f"{table}\n{self.method}"


def interval(
    result: Result, *, resamples: int = 1000, confidence: float = 0.95, seed: int = 0, group_by: GroupBy = None
) -> Interval:
    """Give each score an interval, from how it varies over random halves of the images.

    To tell two models apart use `compare`, whose interval is much narrower than these.

    Parameters
    ----------
    result : Result
        The evaluation.
    resamples : int, default 1000
        How many random halves to score of the images, up to 100,000. Fewer than 20 give no interval.
    confidence : float, default 0.95
        That of the intervals.
    seed : int, default 0
        The same seed gives the same intervals, on any number of threads.
    group_by : str or function, optional
        A key of the images' records, or a function of a record. Images with the same value are one unit, since they
        are not independent. The default is "video_id" where the images have it. "id" makes each image a unit.

    Returns
    -------
    Interval
        The intervals, for the scores and for each class.

    Examples
    --------
    >>> import hotcoco
    >>> result = hotcoco.evaluate("examples/instances.json", "examples/boxes.json")
    >>> stats = hotcoco.analysis.interval(result).stats
    >>> stats["low"] < stats["AP"] < stats["high"]
    True
    """
    _common.require_result(result)
    confidence = _common.fraction("confidence", confidence, may_be_one=False)
    units = units_of(result.images, group_by)
    (drawn,) = resampled([result], units, resamples, seed)
    of_scores, of_classes = supports(result, units)

    scores = {}
    for key, values in drawn.stats.items():
        value = score_of(result, key)
        scores[key] = {"value": value} | score_interval(value, values, of_scores[key], confidence)
    per_class = [
        {key: row[key] for key in ("id", "name", "num_gt", "AP")}
        | score_interval(row["AP"], values, support, confidence)
        for row, values, support in zip(result.per_class, drawn.class_ap.T, of_classes, strict=True)
    ]
    headline = scores["AP"]
    stats = {"AP": headline["value"], "low": headline["low"], "high": headline["high"]}
    return Interval(stats, scores, per_class, int(resamples), confidence, int(seed), of_scores["AP"].units, units.key)
