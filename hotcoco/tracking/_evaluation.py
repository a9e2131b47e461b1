"""Scoring files, folders, arrays and data frames."""

import functools
from collections.abc import Iterable

from hotcoco._utils.arrays import is_whole
from hotcoco._utils.errors import InputError
from hotcoco._utils.inputs import note_inputs
from hotcoco.io.internal import mot
from hotcoco.tracking._benchmarks import BENCHMARKS, KITTI, MASK_CLASSES, benchmark_named_by
from hotcoco.tracking._result import TrackingResult
from hotcoco.tracking._rows import read_rows
from hotcoco.tracking._scoring import Video, score_videos
from hotcoco.tracking._sources import Input, SequenceInput, find_sequences
from hotcoco.tracking._video_tracks import has_videos, score_video_tracks


def evaluate(
    gt: Input,
    tracker: Input,
    *,
    benchmark: str | None = None,
    sequences: Iterable[str] | None = None,
    by_class: bool = False,
    classes: Iterable[int] | None = None,
) -> TrackingResult:
    """Score a tracker's boxes or masks by HOTA, CLEAR and Identity.

    Parameters
    ----------
    gt, tracker : path, array_like, data frame, or dict
        Two MOTChallenge folders (`SEQUENCE/gt/gt.txt` against `SEQUENCE.txt`); two files, arrays of rows or data
        frames; or two dicts of those by sequence name. A row starts with `frame, id, x, y, width, height`, unless
        a header or the data frame's column names say otherwise. Or two JSON files in YouTube-VIS's format, which are
        scored by class.
    benchmark : {"MOT15", "MOT16", "MOT17", "MOT20", "MOTS", "KITTI-MOTS"}, optional
        Whose preprocessing to apply. By default MOT20's for sequences with names such as MOT20-01, KITTI MOTS's for
        ground truth in `label_02`, MOTS's for other masks, and otherwise MOT17's. KITTI MOTS is scored by class.
    sequences : iterable of str, optional
        The sequences to score. By default, all that have ground truth.
    by_class : bool, default False
        Score each class of column 8 on its own, and average over the classes of the ground truth. No class of
        boxes then has a special meaning.
    classes : iterable of int, optional
        Score by class, and average over exactly these, whether or not they occur.

    Returns
    -------
    TrackingResult
        It prints as a table, and has `stats`, `sequences` and `to_dict()`.

    Raises
    ------
    InputError
        For a malformed row, a sequence without a tracker's output, or rules that leave no ground truth.

    Notes
    -----
    A text file is UTF-8. It may have a BOM, CRLF, a title, comments that start with "#", blank lines, trailing
    separators, ids such as 3.0, and frames in any order. A lone sequence is named after the tracker's file, or
    "sequence". In YouTube-VIS's files, a video is named after the folder of its frames, and a result's id is its place
    in its file, from 1.

    These are some of the names that columns may have. Case and punctuation do not count. Unknown names are read by
    position, with a warning, unless a known name contradicts that order.

    - The frame: `frame`, `frame_id` or `frame_index`.
    - The id: `track_id`, `tracker_id`, `object_id` or `id`.
    - The box: `x y w h`, `left top width height`, `bb_left bb_top bb_width bb_height`, `x1 y1 x2 y2`, `xmin ymin xmax
      ymax`, `cx cy w h` or `x_center y_center width height`.
    - The mark: `mark`, `conf`, `confidence` or `score`.
    - The class: `class_id`, `category_id`, `class` or `label`.

    Examples
    --------
    >>> gt = [[1, 1, 10, 10, 20, 40], [2, 1, 12, 10, 20, 40]]
    >>> tracker = [[1, 7, 10, 10, 20, 40]]
    >>> evaluate(gt, tracker).stats["MOTA"]
    0.5
    """
    if benchmark not in (None, *BENCHMARKS):
        raise InputError(f"benchmark must be one of {', '.join(BENCHMARKS)}, not {benchmark!r}")
    chosen = None if classes is None else _read_classes(classes)
    if has_videos(gt):
        if benchmark is not None:
            raise InputError(f"tracks in YouTube-VIS's format are scored by class, and not by the rules of {benchmark}")
        return score_video_tracks(gt, tracker, sequences, chosen)
    inputs = find_sequences(gt, tracker, sequences)
    note_inputs([source.file for each in inputs for source in (each.gt, each.tracker) if source.file])
    if benchmark is None and mot.is_in_kitti_layout(inputs[0].gt.file or ""):
        benchmark = KITTI
    by_class = by_class or chosen is not None or benchmark == KITTI
    readers = {each.name: functools.partial(_read, each, benchmark, by_class) for each in inputs}
    result = score_videos(readers, by_class=by_class, classes=chosen)
    if benchmark == KITTI:
        result._class_names = MASK_CLASSES[KITTI]
    return result


def _read_classes(classes: Iterable[int]) -> list[int]:
    listed = list(classes) if isinstance(classes, Iterable) else []
    if not listed or not all(map(is_whole, listed)):
        raise InputError(f"classes must list one or more whole numbers, not {classes!r:.80}")
    return list(dict.fromkeys(map(int, listed)))


def _read(sequence: SequenceInput, benchmark: str | None, by_class: bool) -> Video:
    name, truths, tracks = sequence
    wants_masks = benchmark in MASK_CLASSES
    gt = read_rows(truths.content, truths.label, is_gt=True, as_masks=wants_masks)
    tracker = read_rows(tracks.content, tracks.label, is_gt=False, as_masks=wants_masks or gt.has_masks)
    has_masks = gt.masks is not None or tracker.masks is not None
    if benchmark is not None and has_masks != wants_masks:
        raise InputError(f"{gt.label} has {'masks' if has_masks else 'boxes'}, which {benchmark} does not score")
    if has_masks:
        benchmark = benchmark or "MOTS"
    elif by_class:
        benchmark = "MOT15"  # No class is a distractor.
    elif benchmark is None:
        benchmark = benchmark_named_by(mot.sequence_of(truths.file) if truths.file else "", name)
    length = mot.length_of(truths.file) if truths.file else None
    return Video(gt, tracker, length, benchmark, first_frame=0 if benchmark == KITTI else 1)
