"""The column reader beside `json`. It may decline a text, but what it accepts it reads to the bit."""

import gzip
import io
import json
import math
import random
import struct
from decimal import Decimal, localcontext

import numpy as np
import pytest

from fuzz import columns
from hotcoco import COCO, InputError
from hotcoco.io._sources import scan

LABELS = '"image_id":1,"category_id":1'


def table_of(text):
    return scan.scan("input", io.BytesIO(text.encode())).table


def any_double(rng):
    (value,) = struct.unpack("d", rng.randbytes(8))
    return value if math.isfinite(value) else 0.0


def near_a_tie(rng):
    """Halfway between two doubles, cut to some number of digits: where a sloppy rounding goes wrong."""
    value = rng.choice([rng.random(), rng.uniform(0, 2000), 2.0 ** rng.randint(-12, 62)])
    with localcontext() as context:
        context.prec = 200
        tie = (Decimal(value) + Decimal(math.nextafter(value, rng.choice([0, math.inf])))) / 2
        context.prec = rng.choice([16, 17, 18, 19, 20, 25, 200])
        return f"{+tie:f}"


def digits(rng):
    whole, fraction = rng.randrange(10 ** rng.randint(1, 20)), "".join(rng.choices("0019", k=rng.randint(1, 24)))
    return f"{rng.choice(['', '-'])}{whole}.{fraction}"


NUMBERS = {
    "coordinates": lambda rng: repr(rng.uniform(-10, 2000)),
    "float32": lambda rng: repr(float(np.float32(rng.random() * 10 ** rng.randint(-6, 4)))),
    "rounded": lambda rng: repr(round(rng.uniform(0, 700), rng.randint(0, 6))),
    "any double": lambda rng: repr(any_double(rng)),
    "near a tie": near_a_tie,
    "digits": digits,
    "exponents": lambda rng: digits(rng) + rng.choice(["e", "E", "e+", "e-", "E-0"]) + str(rng.randint(0, 340)),
}


@pytest.mark.parametrize("kind", NUMBERS)
def test_floats_are_correctly_rounded(kind):
    rng = random.Random(kind)
    numbers = [number if "." in number else f"{number}e0" for number in (NUMBERS[kind](rng) for _ in range(20_000))]
    rows = (f'{{{LABELS},"score":{number},"bbox":[0,{number} ,1,{number}]}}' for number in numbers)
    table, expected = table_of(f"[{','.join(rows)}]"), np.array(list(map(float, numbers))).view(np.uint64)
    for found in (table.column("score").values, *table.column("bbox").values.T[1::2]):
        assert [numbers[row] for row in np.flatnonzero(found.view(np.uint64) != expected)] == []


EDGE_NUMBERS = """
    0 -0 -0.0 0e0 -0E+5 1e400 -1e400 1e-400 5e-324 2.4703282292062327e-324 2.4703282292062328e-324
    2.2250738585072011e-308 1.7976931348623158e308 1.7976931348623159e308 9007199254740991 9007199254740992
    9007199254740993 -9007199254740993 9007199254740993.0 18446744073709551615 18446744073709551616
    1e22 1e23 0.00000000000000000000000000000000001e35 1e99999999999999999999
""".split()  # noqa: SIM905


@pytest.mark.parametrize("number", [*EDGE_NUMBERS, "7" * 400], ids=lambda number: number[:30])
def test_numbers_at_the_edges(number):
    fields = ",".join(f'"{field}":{number}' for field in ("image_id", "category_id", "id", "score", "area"))
    assert columns.check(f'[{{{fields},"bbox":[1,2,{number},4]}}]'.encode())


NOT_JSON = r"""
    01 -01 1. .5 - +1 1e 1e+ 1.e3 0x10 1_0 --1 1.2.3 tru True nul "\x" "\u12" "\u12G4" 'a' [1,] [,1] [1 {"a"} {"a":1,}
    {a:1} [1}
""".split()  # noqa: SIM905


@pytest.mark.parametrize("value", [*NOT_JSON, '"a\nb"', '"\0"', "[1 2]", "", "\v1"])
@pytest.mark.parametrize("template", ['"score":@', '"bbox":[1,2,3,@]', '"segmentation":[[1,2,3,4,5,@]]', '"other":@'])
def test_what_json_refuses_is_declined(template, value):
    text = f"[{{{LABELS},{template.replace('@', value)}}}]"
    with pytest.raises(json.JSONDecodeError):
        json.loads(text)
    assert not columns.check(text.encode())


@pytest.mark.parametrize("damage", [b"\xff", b"\xc3", b"\xc0\xaf", b"\xe2\x82"])
def test_broken_utf8_is_declined(damage):
    assert not columns.check(b'[{%s,"note":"%s"}]' % (LABELS.encode(), damage))


@pytest.mark.parametrize(
    ("template", "characters"),
    [("[[1,2,3,4,5,@6]]", "00159.., -"), ('{"size":[9,9],"counts":"@"}', '0O\\\\\\p"')],
    ids=["polygons", "counts"],
)
def test_the_text_of_a_mask_is_accepted_just_where_json_accepts_it(template, characters):
    rng = random.Random(2)
    for _ in range(1500):
        filling = "0" * rng.randint(0, 40) if "counts" in template else "7," * rng.randint(0, 20)
        mask = template.replace("@", filling + "".join(rng.choices(characters, k=rng.randint(0, 7))))
        text = f'[{{{LABELS},"segmentation":{mask}}}]'
        try:
            expected = json.loads(text)
        except ValueError:
            expected = None
        found = scan.scan("input", io.BytesIO(text.encode()))
        assert (found and found.records()) == expected, text


def test_a_file_of_results_is_not_kept(tmp_path):
    pose = {"image_id": 1, "category_id": 1, "keypoints": [1 / 3, 2 / 3, 1] * 17, "score": 0.5, "file_name": "a.jpg"}
    path = tmp_path / "poses.json"
    for records, fields in (([pose] * 2000, None), ([pose | {"features": [1 / 7] * 99}] * 2000, ["keypoints"])):
        path.write_text(json.dumps(records))
        table = scan.scan_file(path, fields)[1].table
        assert len(table._annotations.outlines.text) < path.stat().st_size / 100
        assert repr(table.records()) == repr(records)


def test_gzip_is_scanned_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "PIECE_BYTES", 4096)
    records = [{"image_id": n, "category_id": 1, "bbox": [n / 7] * 4} for n in range(5000)]
    path = tmp_path / "boxes.json.gz"
    path.write_bytes(gzip.compress(json.dumps(records).encode()))
    assert scan.scan_file(path, ["bbox"])[1].records() == records
    path.write_bytes(gzip.compress(json.dumps([*records, {"bbox": math.inf}]).encode()))
    assert scan.scan_file(path, ["bbox"])[1] == [*records, {"bbox": math.inf}]


def test_a_file_that_changes_before_its_second_scan_is_refused(tmp_path):
    path = tmp_path / "boxes.json"
    path.write_text(json.dumps([{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "other": 5}] * 2))
    table = scan.scan_file(path, ["bbox"])[1].table
    path.write_text(json.dumps([{"image_id": 1, "category_id": 1}] * 2))
    with pytest.raises(InputError, match="changed while"):
        table.column("other")


STRINGS = ["", "é", "\\", '"', "},{", '"},{"image_id":9,', "]", "\n\t\0", "😀", "\ud800", "a\\\\", "annotations"]
ODD_VALUES = [None, True, False, [], {}, [{}, {}], [[1, 2]], [1, 2, 3], 2**53 + 1, {"image_id": 5}, *STRINGS]


def random_members(rng):
    """One annotation's keys and values in any order, with repeats, and with values of other shapes."""

    def numbers(count):
        return [rng.choice([rng.randint(-3, 30), rng.uniform(0, 30)]) for _ in range(count)]

    shapes = [[numbers(6), numbers(8)], {"counts": [3, 4, 5], "size": [3, 4]}, {"size": [40, 30], "counts": "\\13`S1"}]
    usual = {field: numbers(1)[0] for field in ("id", "score", "area", "iscrowd", "num_keypoints", "ids", "é")}
    usual |= {"bbox": numbers(4), "keypoints": numbers(rng.choice([6, 6, 9])), "segmentation": rng.choice(shapes)}
    members = [
        (key, usual[key] if rng.random() < 0.7 else rng.choice(ODD_VALUES))
        for key in rng.choices(list(usual), k=rng.randint(0, 9))
    ]
    members += [(key, rng.choice([1, 2, 2.0, 2**64, *STRINGS])) for key in ("image_id", "category_id") * 2]
    return rng.sample(members, len(members))


def random_text(rng):
    def space():
        return rng.choice(["", "", " ", "\r\n\t", "\n" + " " * 20])

    def dump(value):
        return json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, None, 1]))

    def enclose(brackets, items):
        return brackets[0] + ",".join(space() + item + space() for item in items) + space() + brackets[1]

    def as_object(members):
        return enclose("{}", [f'"{key}"{space()}:{space()}{text}' for key, text in members])

    records = [as_object((key, dump(value)) for key, value in random_members(rng)) for _ in range(rng.randint(0, 9))]
    parts = [("annotations", enclose("[]", records)), ("images", dump([{"id": 1}] * 9)), ("info", dump(ODD_VALUES))]
    text = as_object(rng.sample(parts, 3)) if rng.random() < 0.5 else parts[0][1]
    return (space() + text + space()).encode("utf-8", "surrogatepass")


def test_any_layout_key_order_escape_and_repeated_key():
    """`check` cuts each text into pieces of some size, as the threads do with a large file."""
    rng = random.Random(0)
    for _ in range(250):
        text = random_text(rng)
        assert columns.check(text), text


def test_damaged_texts():
    rng, accepted = random.Random(1), set()
    for _ in range(600):
        text = bytearray(random_text(rng))
        at = rng.randrange(len(text))
        text[at : at + rng.randint(0, 2)] = rng.choices(b'{}[]",:\\ 0.e-', k=rng.randint(0, 1))
        accepted.add(columns.check(bytes(text)))
    assert accepted == {False, True}


@pytest.mark.parametrize("extra", [0, [{"image_id": 3}, {"image_id": 4}], '},{"image_id":9,"category_id":9}]'], ids=str)
def test_the_columns_do_not_depend_on_where_the_text_is_cut(monkeypatch, extra):
    records = [{"image_id": n // 2, "category_id": 1, "extra": extra, "score": n / 7} for n in range(5)]
    text = json.dumps({"annotations": records, "images": [{"id": n} for n in range(5)]})
    for size in range(1, len(text) + 1, 2):
        monkeypatch.setattr(scan, "PIECE_BYTES", size)
        table = table_of(text)
        assert table.column("score").values.tolist() == [n / 7 for n in range(5)]
        assert table.images.of_rows(np.arange(5)) == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(
    "text",
    [
        '{"annotations":[{"id":1,@}],"annotations":[{"id":2,@}]}',
        '{"annotations":[{"id":1,@}],"\\u0061nnotations":[{"id":2,@}]}',
        '{"annotations":[{"id":1,@,"\\u0069d":2}]}',
        '{"annotations":[{"id":2,@,"area":NaN,"score":-Infinity}]}',
        '{"info":{"annotations":[{"id":1,@}]},"annotations":[{"id":2,@}]}',
    ],
)
def test_what_only_json_can_settle_loads_all_the_same(tmp_path, text):
    text, path = text.replace("@", LABELS), tmp_path / "gt.json"
    path.write_text(text)
    coco = COCO(path)
    assert list(coco.anns) == [2]
    assert repr(coco.dataset) == repr(json.loads(text))


@pytest.mark.parametrize(
    "value",
    [
        r'"a\/b\n\u00e9\ud83d\ude00\ud800 é"',
        '[1, -0, 2.50, 1e400, 9007199254740993, 7, "x", [], {}, true, false, null]',
        '{"a": 1, "b": {"a": [[1, 2], 3]}, "a": 2}',
        "[NaN, -Infinity]",
    ],
)
def test_the_rest_of_a_file_is_what_json_gives(value):
    text = f'{{"annotations": [{{{LABELS}}}] , "info": {value}, "images" : [ {value} ] }} \n'
    assert repr(scan.scan("input", io.BytesIO(text.encode())).parsed()) == repr(json.loads(text))
    assert scan.scan("input", io.BytesIO(f"{text}]".encode())) is None
