"""The limits on detections that reach beyond one cell. Grouping into cells applies the other."""

import numpy as np

from hotcoco._core.cells import group_by_cell
from hotcoco._core.selection import Selection
from hotcoco._core.settings import NO_LIMIT, Per, Settings
from hotcoco._data import fields
from hotcoco._data.dataset import Dataset
from hotcoco._data.table import Rows, Table, rows_where
from hotcoco._kernels.io.columns import count_each
from hotcoco._utils.memory import counting


def within_limit(dt: Selection, settings: Settings) -> Selection:
    """Keep the best of each image, or of each category."""
    per = settings.protocol.limit.per
    if per is Per.CELL:
        return dt
    if per is Per.IMAGE:  # Categories that are not scored use up the limit, but labels that are dropped do not.
        labels = dt.table.categories
        group = np.where(labels.codes == labels.code_of.get(None, -1), np.int32(-1), dt.image)
    else:
        group = np.where(dt.image >= 0, dt.category, np.int32(-1))
    if count_each(group, group.max(initial=-1) + 1).max(initial=0) <= settings.max_dets[-1]:
        return dt._replace(image=group) if per is Per.IMAGE else dt.keeping(group >= 0)
    return dt.keeping(best_of_each(dt.table, group, settings.max_dets[-1]))


def best_of_each(table: Table, group: Rows, limit: int) -> Rows:
    """Find the rows that the limit keeps in each group, where -1 is none. Only a group over the limit is ranked."""
    counts = count_each(group, group.max(initial=-1) + 1)
    scores = None
    if (counts > limit).any():
        crowded = np.append(counts > limit, False)[group]
        scores = np.where(crowded, fields.numbers(table, "score", lambda: rows_where(crowded)), 0.0)
    elif len(group) and group[0] >= 0 and (group[:-1] <= group[1:]).all():
        return counting(0, len(group), np.int32)
    # With a group for an image and all categories as one, a cell is a group.
    nobody = np.empty(0, np.int32)
    one_category = np.zeros(len(group), np.int32)
    cells = group_by_cell((nobody, nobody), (group, one_category), scores, (len(counts), 1), min(limit, NO_LIMIT))
    return cells.dt_rows


def with_limit(settings: Settings, limit: int) -> Settings:
    """Settle a limit that could rise."""
    protocol = settings.protocol._replace(limit=settings.protocol.limit._replace(rises=False))
    return settings._replace(protocol=protocol, max_dets=(limit,))


def risen(settings: Settings, image_of_objects: Rows) -> Settings:
    """Raise the limit to the most objects that an image has."""
    most = int(np.bincount(image_of_objects).max(initial=0))
    return with_limit(settings, max(most, settings.max_dets[-1]))


def risen_for(truth: Dataset, settings: Settings) -> Settings:
    """Settle a limit that rises, from the whole ground truth. A crowd is no object."""
    if not settings.protocol.limit.rises:
        return settings
    table = truth.annotations
    return risen(settings, table.images.codes[table.column("iscrowd").values == 0])
