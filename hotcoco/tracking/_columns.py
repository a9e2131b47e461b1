"""Which column holds what: MOTChallenge's order, or what the names of a header or a data frame say."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hotcoco._utils.errors import InputError

FRAME, ID, BOX, MARK, CLASS = 0, 1, slice(2, 6), 6, 7
MIN_COLUMNS, MAX_COLUMNS = 6, 8
MOT_ORDER = ("frame", "id", "x", "y", "width", "height", "mark", "class")

# The names of each role, in lower case and without punctuation. Of several in one table the first here counts:
# beside `bb_left`, MOTChallenge's `x` is a world coordinate.
_NAMES = {
    "frame": "frame frameid frameidx frameindex framenumber framenum frameno",
    "id": "trackid trackerid trackingid track objectid objid targetid instanceid identity id",
    "x": "bbleft bboxleft left xmin x1 xtl tlx bboxx bbx x",
    "y": "bbtop bboxtop top ymin y1 ytl tly bboxy bby y",
    "width": "bbwidth bboxwidth bboxw bbw w width",
    "height": "bbheight bboxheight bboxh bbh h height",
    "right": "bbright bboxright right xmax x2 xbr brx",
    "bottom": "bbbottom bboxbottom bottom ymax y2 ybr bry",
    "centre x": "cx xc xcenter xcentre centerx centrex",
    "centre y": "cy yc ycenter ycentre centery centrey",
    "mark": "mark consider flag notignored conf confidence score",
    "class": "classid categoryid class cls category label",
    "other": "z visibility vis truncation occlusion",
}
_ROLE_OF = {name: role for role, names in _NAMES.items() for name in names.split()}
_BOXES = (("x", "y", "width", "height"), ("x", "y", "right", "bottom"), ("centre x", "centre y", "width", "height"))


class Layout(NamedTuple):
    """The position of each column that is read, by its role."""

    positions: Mapping[str, int]
    warning: str | None = None

    def arrange(self, columns: Mapping[str, NDArray[np.float64]]) -> NDArray[np.float64]:
        """Make a table in MOTChallenge's order. A missing mark or class is 1: a pedestrian who counts."""
        values = dict(columns)
        with np.errstate(all="ignore"):  # What is not finite is refused later, with its line.
            for start, size, end, centre in [
                ("x", "width", "right", "centre x"),
                ("y", "height", "bottom", "centre y"),
            ]:
                if end in values:
                    values[size] = values[end] - values[start]
                if centre in values:
                    values[start] = values[centre] - values[size] / 2
        table = np.ones((len(values["frame"]), MAX_COLUMNS), order="F")
        for index, role in enumerate(MOT_ORDER):
            table[:, index] = values.get(role, 1)
        return table


def by_position(*, is_gt: bool) -> Layout:
    """MOTChallenge's order. A tracker's confidence is not read."""
    return Layout({role: index for index, role in enumerate(MOT_ORDER) if is_gt or role != "mark"})


def is_known(name: str) -> bool:
    return _plain(name) in _ROLE_OF


def by_name(names: Sequence[str], place: str, *, is_gt: bool) -> Layout:
    """Follow the names. If they are unknown, and none contradicts MOTChallenge's order, follow that."""
    plain = [_plain(name) for name in names]
    found = {_ROLE_OF[name]: plain.index(name) for name in reversed(_ROLE_OF) if name in plain}
    box = next((roles for roles in _BOXES if all(role in found for role in roles)), None)
    shown = ", ".join(name[:24] for name in names[:10])
    if box and "frame" in found and "id" in found:
        positions = {role: found[role] for role in ("frame", "id", *box, "mark", "class") if role in found}
        if is_gt and [positions.get(role) for role in ("frame", "id", *box)] == list(range(MIN_COLUMNS)):
            unnamed = [index for index in (MARK, CLASS) if index < len(plain) and plain[index] not in _ROLE_OF]
            positions = {MOT_ORDER[index]: index for index in unnamed} | positions
        return Layout({role: index for role, index in positions.items() if is_gt or role != "mark"})
    roles = [_ROLE_OF.get(name, "frame" if "frame" in name else None) for name in plain[:MIN_COLUMNS]]
    if len(names) < MIN_COLUMNS or any(
        role not in (None, wanted) for role, wanted in zip(roles, MOT_ORDER, strict=False)
    ):
        raise InputError(
            f"{place}: the columns must be named frame, id, and either x, y, width, height, or x1, y1, x2, y2, "
            f"or cx, cy, width, height. They are named {shown}"
        )
    is_numbered = "".join(name.lstrip("columnfv") for name in plain[:MIN_COLUMNS]) in ("012345", "123456")
    warning = (
        f"{place}: the columns named {shown} are read by position, as frame, id, x, y, width, height. "
        "Give them those names, or x1, y1, x2, y2 if they are corners"
    )
    return Layout(by_position(is_gt=is_gt).positions, None if box or is_numbered else warning)


def _plain(name: str) -> str:
    """Drop case, punctuation, and a unit in brackets."""
    return re.sub(r"(?<=\w)\s*[(\[].*[)\]]|[\W_]", "", name.lower())
