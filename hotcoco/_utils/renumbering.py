"""Telling classes that are numbered in another way from classes that a model confuses."""

from collections import Counter
from collections.abc import Mapping


def renumbering(counts: Mapping[tuple[int, int], int], num_classes: int) -> list[tuple[int, int]]:
    """Find the pairs of a true and another predicted class that stand for each other, if most classes do so.

    `counts` says how often each (true, predicted) pair occurs. Two classes stand for each other if the IoU of their
    occurrences is above a half. A bad model does not get there: it scatters a class, or gives many classes one label.
    """
    true: Counter[int] = Counter()
    predicted: Counter[int] = Counter()
    for (row, column), count in counts.items():
        true[row] += count
        predicted[column] += count
    partners = [pair for pair, count in counts.items() if 3 * count > true[pair[0]] + predicted[pair[1]]]
    moved = sorted(pair for pair in partners if pair[0] != pair[1])
    is_most = 3 * len(moved) > 2 * len(partners) and 3 * len(moved) > len(true)
    return moved if is_most and len(moved) >= min(3, num_classes) else []
