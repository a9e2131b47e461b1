"""The JSON column reader beside `json`: it may decline any text, but what it accepts it reads to the bit."""

import io
import json
from collections import defaultdict
from unittest import mock

import numpy as np

from hotcoco._data.table import LABEL_FIELDS, DictTable
from hotcoco._kernels.io import coco_json
from hotcoco._kernels.io.columns import Kind
from hotcoco._kernels.masks import mask_ops
from hotcoco._kernels.masks.masks import Masks
from hotcoco.io._sources import scan

SEEDS = [
    b"[]",
    b'[{"image_id":1,"category_id":2,"bbox":[1,2.5,3e1,-4],"score":0.12345678901234567},'
    b'{"image_id":1.0,"category_id":-0,"bbox":[0.1,1e-320,1e400,9007199254740993],"score":1}]',
    b'[{"image_id":"a\\u00e9\\n","category_id":2,"segmentation":{"size":[40,30],"counts":"\\\\13`S1"}},\n'
    b' {"image_id":7,"category_id":2,"segmentation":{"counts":[3,4,5],"size":[3,4]},"iscrowd":true}]',
    b'{"info":{"a":[null,false,"},{"]},"annotations":[{"id":5,"image_id":1,"category_id":1,"area":12.5,'
    b'"segmentation":[[1,1,9.5,2,8,14],[3,3,4,4,2,6]],"x":[{},{}]},{"image_id":2,"category_id":1}],"images":[]}',
    b'[\r\n\t{"keypoints":[1,2.25,2,0,0,0],"num_keypoints":1,"ignore":0,"difficult":null,"image_id":1,'
    b'"category_id":1,"note":"\xc3\xa9"} , {"keypoints":[1,2,3],"image_id":1,"category_id":1}\r\n]',
    b'[{"image_id":1,"category_id":1,"bbox":[258.15000915527344,0.30000001192092896,4503599627370497.5,'
    b"0.000244140625000001]}]",
    b'[{"image_id":1,"category_id":1,"keypoints":[0.012829966843128204,1234567.125,1]},{"image_id":1,"category_id":1,'
    b'"segmentation":[[180.8, 407.93, 224.41, 0.05, 20, 3.5, 1026.57, 351.92, 0, 345.99]],"ids":[1,2]},'
    b'{"image_id":1,"category_id":1,"segmentation":{"size":[9,90],"counts":"' + b"1100" * 9 + b'\\\\01"}}]',
]
WORDS = [
    *(f'"{key}":'.encode() for key in (*coco_json.FIELDS, "annotations", "size", "counts")),
    *rb"true false null NaN },{ \u \\ \" e- E+".split(),
    *b"9007199254740992 4294967296 18446744073709551616 00000000 99999999".split(),
]

_NUMBER_FIELDS = [field for field in (*coco_json.FIELDS, "ids") if field not in (*LABEL_FIELDS, "segmentation")]
_IMAGE_SIZES = defaultdict(lambda: (20, 30))


def check(data: bytes) -> bool:
    """Whether the reader accepted the text."""
    coco_json.is_too_deep(data)
    with mock.patch.object(scan, "PIECE_BYTES", 16 << len(data) % 8):  # So that short texts are cut too.
        found = scan.scan("input", io.BytesIO(data))
    if found is None:
        return False
    parsed = json.loads(data)
    records = parsed if found.header is None else parsed["annotations"]
    assert found.header is None or repr(found.header) == repr(parsed | {"annotations": None})
    assert repr([found.table.record(row) for row in range(len(found.table))]) == repr(records)
    assert repr(found.records()) == repr(records)
    for field in LABEL_FIELDS:
        assert found.table.labels(field).of_rows(np.arange(len(records))) == [record[field] for record in records]
    for field in _NUMBER_FIELDS:
        _check_numbers(found.table.column(field), field, records)
    _check_masks(found.table, records)
    _check_fewer_fields(data, found.table, records)
    return True


def _check_fewer_fields(data, table, records):
    """A scan that leaves fields out gives the same answers, from its own columns or from a second scan."""
    fields = [["bbox"], ["keypoints", "ids"], ["segmentation"]][len(data) % 3]
    fewer = scan.scan("input", io.BytesIO(data), fields, lambda: table).table
    assert repr([fewer.record(row) for row in range(len(fewer))]) == repr(records)
    for field in _NUMBER_FIELDS:
        _check_numbers(fewer.column(field), field, records)
    _check_masks(fewer, records)


def _check_numbers(column, field, records):
    for values, kind, record in zip(column.values, column.kinds.tolist(), records, strict=True):
        assert (kind == Kind.ABSENT) == (field not in record)
        if kind not in (Kind.ABSENT, Kind.UNPARSED):
            assert values.tobytes() == np.array(record[field], np.float64).tobytes()
            assert (kind == Kind.INTEGER) == (type(record[field]) is int)


def _check_masks(table, records):
    """A mask that is read from the text equals the one that is read from its dict."""
    for row in range(len(records)):
        from_text = _mask_of(table, row)
        assert from_text is None or from_text == _mask_of(DictTable("input", records), row)


def _mask_of(table, row):
    masks = Masks(len(table))
    try:
        unusual = table.set_masks(masks, np.array([row], np.int32), _IMAGE_SIZES)
        return None if unusual else mask_ops.compress(masks, [row])
    except (ValueError, OverflowError):
        return "refused"
