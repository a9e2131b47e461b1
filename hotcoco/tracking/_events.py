"""CLEAR's decisions, one by one."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hotcoco.tracking._rows import FRAME, ID, TrackRows

Decisions: TypeAlias = dict[str, NDArray[Any]]
"""The `frame`, `gt_id`, `track_id` and `similarity` of each ground truth, by frame, and then of each false positive.

Where a side's ids are strings, `gt_names` or `track_names` has the string for each number, and last None, for nobody.
"""

_NOBODY = -1
_COLUMNS = ("sequence", "frame", "event", "gt_id", "track_id", "previous_track_id", "similarity")


def decisions_of(
    gt: TrackRows, tracker: TrackRows, partners: NDArray[np.int64], similarities: NDArray[np.float64]
) -> Decisions:
    """`partners` has the place of the tracked object that each ground truth matches, or -1."""
    is_false = np.ones(tracker.size, bool)
    is_false[partners[partners != _NOBODY]] = False
    track_ids = tracker.column(ID)
    count = np.count_nonzero(is_false)
    sides = {"gt_names": gt, "track_names": tracker}
    names = {key: np.array([*rows.id_names, None], object) for key, rows in sides.items() if rows.id_names is not None}
    return names | {
        "frame": _joined(gt.column(FRAME), tracker.column(FRAME)[is_false]),
        "gt_id": _joined(gt.column(ID), np.full(count, _NOBODY)),
        "track_id": _joined(np.append(track_ids, _NOBODY)[partners], track_ids[is_false]),
        "similarity": np.append(similarities, np.full(count, np.nan)),
    }


def _joined(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Every result keeps these, so they take no more bytes than they need."""
    values = np.concatenate([first, second])
    return values.astype(np.min_scalar_type(-1 - int(values.max(initial=0))))


def events_of(sequences: dict[str, dict[int | None, Decisions]]) -> dict[str, NDArray[Any]]:
    """Join the decisions of each sequence and class, where None stands for all classes."""
    parts = []
    for name, by_class in sequences.items():
        if by_class:
            events = _stacked([_events(name, key, decisions) for key, decisions in by_class.items()])
            order = np.argsort(events["frame"], kind="stable")
            parts.append({column: values[order] for column, values in events.items()})
    return _stacked(parts) if parts else _events("", None, dict.fromkeys(_COLUMNS, np.empty(0)))


def _events(sequence: str, class_id: int | None, decisions: Decisions) -> dict[str, NDArray[Any]]:
    frames, gt_ids, track_ids = (decisions[column].astype(np.int64) for column in ("frame", "gt_id", "track_id"))
    previous = _previous_tracks(gt_ids, track_ids)
    is_switch = (previous != _NOBODY) & (previous != track_ids)
    kinds = np.select([gt_ids == _NOBODY, track_ids == _NOBODY, is_switch], ["fp", "miss", "switch"], "match")
    values = np.full(len(frames), sequence, object), frames, kinds, gt_ids, track_ids, previous, decisions["similarity"]
    events = dict(zip(_COLUMNS, values, strict=True))
    for column, names in ("gt_id", "gt_names"), ("track_id", "track_names"), ("previous_track_id", "track_names"):
        if names in decisions:
            events[column] = decisions[names][events[column]]
    return events if class_id is None else events | {"class_id": np.full(len(frames), class_id)}


def _previous_tracks(gt_ids: NDArray[np.int64], track_ids: NDArray[np.int64]) -> NDArray[np.int64]:
    """Give the track that each ground truth was last matched to."""
    previous = []
    latest: dict[int, int] = {}
    for gt_id, track_id in zip(gt_ids.tolist(), track_ids.tolist(), strict=True):
        previous.append(latest.get(gt_id, _NOBODY))
        if _NOBODY not in (gt_id, track_id):
            latest[gt_id] = track_id
    return np.array(previous, np.int64)


def _stacked(parts: Sequence[dict[str, NDArray[Any]]]) -> dict[str, NDArray[Any]]:
    return {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
