"""A geometry, a protocol and a reader that this file alone defines work at every door. So do the registered ones."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import hotcoco
from hotcoco import StreamingEval, analysis, evaluate, io, mask, plot, report
from hotcoco._core.settings import Per, Selector
from hotcoco._core.sides import detection_instances, ground_truth_instances
from hotcoco._data import fields
from hotcoco._data.array_table import ArrayTable
from hotcoco._data.dataset import Dataset, Role
from hotcoco._data.shapes import SHAPE_KINDS, ShapeKind
from hotcoco._data.table import Categorical, Column
from hotcoco._geometry import GEOMETRIES
from hotcoco._geometry.vectors import VectorGeometry
from hotcoco._kernels.io.columns import Kind
from hotcoco._protocols import PROTOCOLS
from hotcoco.cli import main
from hotcoco.io._format import Format, Layout
from hotcoco.io._formats import FORMATS, Entry
from hotcoco.testing._difference import first_difference
from tests.support.reports import Page
from tests.support.streams import fed


class Interval(ShapeKind):
    """A stretch of time, as `[start, end]`. It is drawn as a bar that is one unit high."""

    name = field = "interval"
    width = 2
    plural = "intervals"
    form = "an interval is [start, end]"

    def scaled(self, shapes, factors):
        return shapes * factors[:, :1]

    def outline(self, shapes):
        x = shapes[:, [0, 1, 1, 0]]
        y = np.broadcast_to([0, 0, 1, 1], x.shape)
        return np.stack([x, y], axis=2)


class Intervals(VectorGeometry):
    name, batch_key = "interval", "intervals"
    kind = Interval()

    def area(self, shapes):
        return shapes[:, 1] - shapes[:, 0]

    def compare(self, cells, gt, dt, floor, stop):
        def ious(found, truths):
            shared = (np.minimum.outer(found[:, 1], truths[:, 1]) - np.maximum.outer(found[:, 0], truths[:, 0])).clip(0)
            return shared / (np.add.outer(self.area(found), self.area(truths)) - shared)

        return cells.fill(lambda dt_rows, gt_rows: ious(dt.shapes[dt_rows], gt.shapes[gt_rows]))


def without_the_muffled(gt, dt, settings):
    muffled = fields.flags(gt.table, "muffled", gt.rows)
    return ground_truth_instances(gt, settings, muffled), detection_instances(dt, settings)


def read_cues(layout, options):
    """Lines of `clip label start end`, and then a score, or whether the object is muffled."""
    name, rows = str(layout.source), np.loadtxt(layout.source, ndmin=2)
    clips, labels = (Categorical.of(Column.of(rows[:, at].copy(), Kind.INTEGER)) for at in (0, 1))
    columns = {"interval": rows[:, 2:4], "score" if layout.role is Role.PREDICTIONS else "muffled": rows[:, 4]}
    columns = {field: Column.of(values.copy(), Kind.FLOAT) for field, values in columns.items()}
    listed = ({each: {"id": each} for each in side.ids} for side in (clips, labels))
    return Dataset(name, ArrayTable(name, clips, labels, columns), *listed, role=layout.role or Role.TRUTH)


FORMAT = Format(lambda source, options: Layout(source), read_cues)
OBJECTS = [(1, 7, 0, 10, 0), (1, 7, 20, 30, 1), (2, 7, 0, 8, 0)]
DETECTIONS = [(1, 7, 20, 29, 0.95), (1, 7, 0, 9, 0.9), (2, 7, 40, 50, 0.8), (2, 7, 2, 8, 0.7)]
AP = (1 + 2 / 3) / 2  # Ignored, true, false, true.
TOY = {"iou_type": "interval", "protocol": "sounds"}


@pytest.fixture
def toys(monkeypatch, tmp_path):
    sounds = PROTOCOLS["voc"]._replace(name="sounds", selector=Selector(without_the_muffled, ("muffled",)))
    monkeypatch.setitem(SHAPE_KINDS, "interval", Intervals.kind)
    monkeypatch.setitem(GEOMETRIES, "interval", Intervals)
    monkeypatch.setitem(PROTOCOLS, "sounds", sounds)
    monkeypatch.setitem(FORMATS, "cues", Entry(__name__, lambda source: str(source).endswith(".cues")))
    for name, rows in {"gt": OBJECTS, "dt": DETECTIONS}.items():
        np.savetxt(tmp_path / f"{name}.cues", rows)
    return tmp_path / "gt.cues", tmp_path / "dt.cues"


def toy_pairs():
    def arrays(rows, clip, last_key):
        own = np.array([row for row in rows if row[0] == clip])
        return {"image_id": clip, "labels": own[:, 1], "intervals": own[:, 2:4], last_key: own[:, 4]}

    return [(arrays(DETECTIONS, clip, "scores"), arrays(OBJECTS, clip, "muffled")) for clip in (1, 2)]


def toy_json(folder):
    def records(rows, last):
        return [
            {"id": n, "image_id": row[0], "category_id": row[1], "interval": list(row[2:4]), last: row[4]}
            for n, row in enumerate(rows, 1)
        ]

    gt = {"images": [{"id": 1}, {"id": 2}], "categories": [{"id": 7}], "annotations": records(OBJECTS, "muffled")}
    for name, contents in {"gt": gt, "dt": records(DETECTIONS, "score")}.items():
        (folder / f"{name}.json").write_text(json.dumps(contents))
    return gt, records(DETECTIONS, "score")


def pickled(value):
    return pickle.loads(pickle.dumps(value))


TOY_DOORS = {
    "the reader": lambda files: evaluate(*files, **TOY),
    "a pickle": lambda files: pickled(evaluate(*files, **TOY)),
    "dicts": lambda files: evaluate(*toy_json(files[0].parent), **TOY),
    "JSON": lambda files: toy_json(files[0].parent) and evaluate(*(path.with_suffix(".json") for path in files), **TOY),
    "arrays": lambda _: evaluate(*list(zip(*toy_pairs(), strict=True))[::-1], **TOY),
    "streaming": lambda _: pickled(fed(StreamingEval(**TOY, keep_shapes=True), toy_pairs(), 1)).compute(),
    "streaming with gt": lambda files: fed(
        pickled(StreamingEval(**TOY, gt=files[0], keep_shapes=True)), toy_pairs()
    ).compute(),
}


@pytest.mark.parametrize("door", TOY_DOORS)
def test_the_toys(toys, door):
    result = TOY_DOORS[door](toys)
    assert result.stats == {"AP": pytest.approx(AP)}
    found = result.matches().detections
    assert found["status"].tolist() == ["ignored", "tp", "fp", "tp"]
    assert found["gt_id"].tolist() == [2, 1, -1, 3]
    np.testing.assert_array_equal(found["similarity"], [0.9, 0.9, np.nan, 0.75])
    assert result.confusion_matrix().tolist() == [[2, 0], [1, 0]]
    assert result.subset([2]).stats == {"AP": 0.5}


def test_the_toy_shape_is_drawn_and_tabulated(toys, tmp_path):
    result = evaluate(*toys, **TOY)
    (start, end), *_ = (row[2:4] for row in OBJECTS)
    outline = [[start, 0], [end, 0], [end, 1], [start, 1], [start, 0]]
    ax = plot.image(result, 1, Figure().subplots(), score=2)
    assert outline in [line.get_xydata().tolist() for line in ax.lines]
    images = Page(report.write({"a": result, "b": result}, tmp_path / "r.html", score=2)).data["images"]
    assert [outline] in [mark["lines"] for image in images for mark in image["drawings"][0]["marks"]]
    assert result.to_table(score=2)["gt_x2"][0] == end
    assert set(analysis.changes(result, result, score=0).stats.values()) == {0}


def test_the_toys_on_the_command_line(toys, capsys):
    assert main(["eval", *map(str, toys), "--iou-type", "interval", "--protocol", "sounds", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stats"] == {"AP": pytest.approx(AP)}


def test_the_toy_shape_is_checked_and_converted(toys, tmp_path):
    gt, _ = toy_json(tmp_path)
    gt["images"] = [each | {"width": 64, "height": 8} for each in gt["images"]]
    assert "no bbox" not in str(analysis.check(gt, None, "interval"))
    for name in ("copy.json", "copy.csv", "copy.jsonl"):
        io.write(gt, tmp_path / name, "table" if name.endswith(".csv") else None)
        assert evaluate(tmp_path / name, tmp_path / "dt.json", **TOY).stats == {"AP": pytest.approx(AP)}
    with pytest.warns(hotcoco.HotcocoWarning, match=r"intervals are left out \(3\)"):
        io.write(gt, tmp_path / "voc", "voc")
    boxes = [each["bbox"] for each in io.to_coco(tmp_path / "voc")["annotations"]]
    assert boxes == [[0, 0, 10, 1], [20, 0, 10, 1], [0, 0, 8, 1]]


def test_few_files_name_the_oriented_box():
    """The rest ask its `ShapeKind`."""
    package = Path(hotcoco.__file__).parent
    sources = [path for suffix in ("py", "pyx", "pxd", "pyi", "js") for path in package.rglob(f"*.{suffix}")]
    outside = [path for path in sources if not {"_formats", "_geometry", "_protocols"} & set(path.parts)]
    naming = [path.name for path in outside if re.search(r"(?<![a-z])obb", path.read_text(encoding="utf-8"))]
    assert len(naming) <= 3, naming


def every_shape(box):
    """Each geometry's field and the key of its arrays, for an object that fills this box."""
    x, y, width, height = box
    corners = [x, y, x + width, y, x + width, y + height, x, y + height]
    points = [[x + width * (n % 5) / 4, y + height * (n // 5) / 3, 2] for n in range(17)]
    rle = mask.frPyObjects([corners], 128, 128)[0]
    rle["counts"] = rle["counts"].decode()
    return {"bbox": box, "segmentation": rle, "keypoints": np.ravel(points).tolist(), "obb": corners}


def any_geometry_s_inputs(field):
    """Ground truth that suits every protocol, and results that have only this field."""
    random, images, objects, results = np.random.default_rng(0), [], [], []
    for image in range(1, 7):
        lists = {"neg_category_ids": [], "not_exhaustive_category_ids": []}
        images.append({"id": image, "width": 128, "height": 128, "crowdIndex": image / 7, **lists})
        for label in (1, 2, 1):
            box = [*random.integers(0, 60, 2).tolist(), *random.integers(30, 60, 2).tolist()]
            where = {"image_id": image, "category_id": label}
            sizes = {"id": len(objects) + 1, "area": box[2] * box[3], "iscrowd": 0, "num_keypoints": 17}
            objects.append(where | sizes | every_shape(box))
            for spread in (3, 25):
                moved = np.add(box, random.integers(0, spread, 4)).tolist()
                results.append(where | {"score": random.uniform(), field: every_shape(moved)[field]})
    categories = [{"id": n, "name": f"class {n}", "frequency": "f"} for n in (1, 2)]
    return {"images": images, "categories": categories, "annotations": objects}, results


COMBINATIONS = [
    (name, iou_type)
    for name, protocol in PROTOCOLS.items()
    for iou_type in protocol.geometries or GEOMETRIES
    if name != "youtube-vis"  # Its files have another form, and tests/protocols takes them through the doors.
]
OWN_OPTIONS = {"keypoints": {"sigmas": [0.08] * 17}, "boundary": {"dilation_ratio": 0.06}}
OWN_FLAGS = {"keypoints": ["--sigmas", ",".join(["0.08"] * 17)], "boundary": ["--dilation-ratio", "0.06"]}


def observed(result):
    matches = result.matches()
    rows = {key: matches.detections[key].tolist() for key in ("image_id", "category_id", "score", "status", "gt_id")}
    return [result.stats, rows, matches.objects["matched"], result.confusion_matrix(0.1), str(result)]


@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
@pytest.mark.parametrize(("protocol", "iou_type"), COMBINATIONS)
def test_every_geometry_under_every_protocol_through_every_door(protocol, iou_type, tmp_path, capsys):
    options = {"protocol": protocol, **OWN_OPTIONS.get(iou_type, {})}
    geometry = (PROTOCOLS[protocol].geometries or GEOMETRIES)[iou_type]()
    field = geometry.fields(is_truth=False)[0]
    gt, results = any_geometry_s_inputs(field)
    expected = evaluate(gt, results, iou_type, **options)
    assert 0.05 < expected.stats["AP"] < 1

    files = [tmp_path / "gt.json", tmp_path / "dt.json"]
    for path, contents in zip(files, (gt, results), strict=True):
        path.write_text(json.dumps(contents))
    keys = {"labels": "category_id", "scores": "score", geometry.batch_key: field}
    predictions = [
        {
            "image_id": image["id"],
            **{key: [each[name] for each in results if each["image_id"] == image["id"]] for key, name in keys.items()},
        }
        for image in gt["images"]
    ]
    doors = {
        "files": evaluate(*files, iou_type, **options),
        "a pickle": pickled(expected),
        "arrays": evaluate(gt, predictions, iou_type, box_format="xywh", **options),
        "a subset": expected.subset(range(1, 7)),
    }
    if PROTOCOLS[protocol].limit.per is not Per.CATEGORY:
        evaluator = pickled(StreamingEval(iou_type, gt=files[0], box_format="xywh", keep_shapes=True, **options))
        streamed = pickled(fed(evaluator, [(each, each) for each in predictions[::-1]], 4)).compute()
        doors |= {"streaming": streamed, "a streamed pickle": pickled(streamed)}
    for door, found in doors.items():
        difference = first_difference(observed(expected), observed(found))
        assert difference is None, difference.describe(door)

    flags = ["--iou-type", iou_type, "--protocol", protocol, "--json", *OWN_FLAGS.get(iou_type, [])]
    assert main(["eval", *map(str, files), *flags]) == 0
    assert json.loads(capsys.readouterr().out)["stats"] == expected.stats
