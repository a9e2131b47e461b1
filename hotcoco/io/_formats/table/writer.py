"""A table with a row for each object, written. An image without objects has a row with nothing else."""

from typing import Any

from hotcoco._data.dataset import ImageKey
from hotcoco._data.shapes import BOX, MASK, ORIENTED_BOX, SHAPE_KINDS
from hotcoco._data.table import Record
from hotcoco._utils.table_files import TABLE_SUFFIXES, json_text, table_contents
from hotcoco.io._format import Holds
from hotcoco.io._sources.tables.headings import OF_OBJECTS, plain
from hotcoco.io._writing.export import Export, Files
from hotcoco.io._writing.spelling import as_text

HOLDS = Holds(shapes=None, fields=None, result_fields=None, image_fields=("width", "height"), numbers_classes=True)

_BOX_COLUMNS = ("x", "y", "width", "height")


def files_of(export: Export) -> Files:
    export.require_pixels()
    suffix = export.request.suffix if export.request.suffix in TABLE_SUFFIXES else ".csv"
    images = _image_cells(export)
    classes = _class_cells(export)
    scores = export.scores() if export.dataset.has_scores else []
    rows = []
    for row, record in enumerate(export.records):
        cells = images[record["image_id"]] | classes[record["category_id"]]
        cells |= zip(_BOX_COLUMNS, export.shapes.boxes[row].tolist(), strict=True)
        if scores:
            cells["score"] = float(scores[row])
        rows.append(cells | _field_cells(export, row))
    if not export.dataset.has_scores:
        rows += [cells for image, cells in images.items() if not export.rows[image]]
    headings = dict.fromkeys(heading for cells in rows for heading in cells)
    if not export.records:
        needed = [*(headings or ["image_id"]), "category_id", *_BOX_COLUMNS]
        headings = dict.fromkeys([*needed, "score"] if export.dataset.has_scores else needed)
    return table_contents({heading: [cells.get(heading) for cells in rows] for heading in headings}, suffix)


def _image_cells(export: Export) -> dict[Any, Record]:
    has_ids = export.dataset.image_key is not ImageKey.PATH
    export.spelled({each: str(each) for each in export.images}, "image", as_text)  # A CSV cannot tell 1 from "1".
    cells = {}
    for each, image in export.images.items():
        own = {"image_id": each} if has_ids else {}
        if not has_ids or image.get("file_name"):
            own["file_name"] = export.file_name(each)
        cells[each] = own | {f"image_{side}": image[side] for side in ("width", "height") if side in image}
    return cells


def _class_cells(export: Export) -> dict[Any, Record]:
    """Ids and numbers stay. Classes that had only an order get their numbers from 0."""
    is_ordered = any(isinstance(each, str) and each == name for each, name in export.names.items())
    if is_ordered and not export.dataset.lists_all_categories:
        return {each: {"category_name": name} for each, name in export.spelled(export.names, "class", as_text).items()}
    ids = export.numbered_names()[0] if is_ordered else {each: each for each in export.names}
    export.spelled({each: str(ids[each]) for each in ids}, "class", as_text)
    cells: dict[Any, Record] = {each: {"category_id": ids[each]} for each in export.names}
    for each, name in export.names.items() if export.has_names else ():
        cells[each]["category_name"] = as_text(name)
        export.note("class names are changed, to fit a file's name or a line", as_text(name) != name)
    return cells


def _field_cells(export: Export, row: int) -> Record:
    """Give a row's other shapes and fields. Dicts are JSON, since Parquet would give each the keys of all."""
    record = export.records[row]
    cells: Record = {}
    for kind in export.shapes.kinds[row]:
        if kind is ORIENTED_BOX:
            cells[kind.field] = export.shapes.quadrilateral(row).ravel().tolist()
        elif kind is not BOX:
            cells[kind.field] = json_text(record[kind.field]) if kind is MASK else record[kind.field]
    written = {"image_id", "category_id", *(field for kind in SHAPE_KINDS.values() for field in kind.spellings)}
    if export.dataset.has_scores:
        written |= {"score", "id", "area", "file_name"}
    for field, value in record.items():
        if field in written:
            continue
        if plain(field) in OF_OBJECTS:  # It would be taken for the image, the class, the box or a score.
            export.note(f"{field!r} fields are left out")
        else:
            cells[field] = json_text(value) if isinstance(value, dict) else value
    return cells
