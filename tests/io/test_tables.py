"""Tables in files and Hugging Face's datasets give the scores of the same annotations in COCO's format."""

import json

import pytest

from hotcoco import InputError, StreamingEval, evaluate, io
from hotcoco.cli import main
from tests.support.exports import dataset, objects_of, saved, scene

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")


def roboflow_csv(source):
    files = {each["id"]: each["file_name"] for each in source["images"]}
    names = {each["id"]: each["name"] for each in source["categories"]}
    has_scores = "score" in source["annotations"][0]
    lines = ["filename,width,height,class,xmin,ymin,xmax,ymax" + ",confidence" * has_scores]
    for each in source["annotations"]:
        x, y, width, height = each["bbox"]
        cells = [files[each["image_id"]], 200, 100, names[each["category_id"]], x, y, x + width, y + height]
        lines.append(",".join(map(str, cells + [each.get("score")] * has_scores)))
    return "\n".join(lines) + "\n"


def as_a_german_spreadsheet(text):
    rows = [line.split(",") for line in text.splitlines()]
    lines = [";".join(row[:4] + [cell.replace(".", ",") for cell in row[4:]]) for row in rows]
    return "\r\n".join(["Hühner im Hof;;", "", *lines])


@pytest.mark.parametrize(
    "save", [str, lambda text: as_a_german_spreadsheet(text).encode("utf-8-sig"), lambda text: text.encode("utf-16")]
)
def test_a_csv_on_either_side(save, tmp_path):
    gt, dt = scene()
    saved(tmp_path, {"valid/_annotations.csv": save(roboflow_csv(gt)), "found.csv": save(roboflow_csv(dt))})
    saved(tmp_path, {"train/_annotations.csv": roboflow_csv(gt)[:100]})
    expected = pytest.approx(evaluate(gt, dt).stats)
    for truth in (gt, tmp_path, tmp_path / "valid", tmp_path / "valid/_annotations.csv"):
        assert evaluate(truth, tmp_path / "found.csv").stats == expected
    assert evaluate(tmp_path, dt).stats == expected


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl"])
def test_a_written_table_keeps_masks_ids_and_other_fields(name, tmp_path):
    triangle = {"bbox": [10, 10, 40, 30], "segmentation": [[10, 10, 50, 10, 10, 40]], "area": 600, "label": 1}
    crowd = {"bbox": [0, 0, 2, 1], "segmentation": {"size": [100, 200], "counts": [0, 200, 19800]}, "iscrowd": 1}
    source = dataset(triangle | {"attributes": {"wet": True}, "serial": "007"}, crowd | {"age": 2.5}, names=["7"])
    with pytest.warns(match=r"'label' fields are left out \(1\)\.$"):
        io.write(source, tmp_path / name, "table")
    del source["annotations"][0]["label"]
    back = io.to_coco(tmp_path / name)
    assert (back["images"], back["categories"]) == (source["images"], source["categories"])
    for before, after in zip(source["annotations"], back["annotations"], strict=True):
        assert before.items() <= after.items()


def test_results_as_json_lines(tmp_path):
    gt, dt = scene()
    saved(tmp_path, {"found.jsonl": "\n".join(map(json.dumps, dt["annotations"]))})
    assert evaluate(gt, tmp_path / "found.jsonl").stats == evaluate(gt, dt).stats


def test_a_csv_has_the_ground_truth_s_ids(tmp_path):
    saved(tmp_path, {"found.csv": 'image_id,category_id,bbox,score\n7,1,"[0, 0, 5, 5]",1\n'})
    for spelled in (int, str):
        ids = {"image_id": spelled(7), "category_id": spelled(1)}
        truth = {"images": [{"id": spelled(7)}], "categories": [{"id": spelled(1)}]}
        truth["annotations"] = [{"id": 1, "bbox": [0, 0, 5, 5], **ids}]
        assert evaluate(truth, tmp_path / "found.csv").stats["AP"] == pytest.approx(1)


def test_a_width_beside_corners_may_be_the_box_s(tmp_path):
    saved(tmp_path, {"a.csv": "image,label,xmin,ymin,xmax,ymax,width,height\na.jpg,hen,10,10,30,50,20,40\n"})
    assert "width" not in io.read(tmp_path / "a.csv").images["a.jpg"]


def test_corners_of_an_oriented_box(tmp_path):
    saved(tmp_path, {"gt.csv": "image,label,x1,y1,x2,y2,x3,y3,x4,y4\na.jpg,ship,4,0,8,4,4,8,0,4\n"})
    saved(tmp_path, {"found.csv": "image,label,score,cx,cy,w,h,angle\na.jpg,ship,1,4,4,5.657,5.657,45\n"})
    assert objects_of(tmp_path / "gt.csv")[0]["obb"] == [4, 0, 8, 4, 4, 8, 0, 4]
    result = evaluate(tmp_path / "gt.csv", tmp_path / "found.csv", "obb", angle_convention="cvat")
    assert result.stats["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "filename,cell,xmin,ymin,xmax,ymax\na,b,1,2,3,4",
            "no column 'category_id' or 'label'. Its columns are 'filename', 'cell'",
        ),
        ("filename,class\na,b", "has no boxes"),
        ("filename,class,xmin,ymin,xmax,ymax\na,b,1,2,3,4\n\na,b,1,2,,4", "line 4: 'xmax' is ''"),
        ("filename,class,xmin,ymin,xmax,ymax\n,b,1,2,3,4", "line 2: 'filename' is empty"),
    ],
)
def test_a_bad_table_is_named(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        io.read(saved(tmp_path, {"a.csv": text}) / "a.csv")


@pytest.mark.parametrize(
    ("second", "message"),
    [("1,b.jpg,1,hen", "'a.jpg' and 'b.jpg' both have the id 1"), ("2,b.jpg,1,duck", "'hen' and 'duck' both")],
)
def test_two_tables_that_were_put_together(tmp_path, second, message):
    text = "image_id,file_name,category_id,category_name,x,y,w,h\n1,a.jpg,1,hen,0,0,9,9\n{},0,0,9,9"
    saved(tmp_path, {"both.csv": text.format(second), "one.csv": text.format("1,a.jpg,1,Hen")})
    with pytest.raises(InputError, match=f"line 3: {message}"):
        io.read(tmp_path / "both.csv")
    assert io.read(tmp_path / "one.csv").categories == {1: {"id": 1, "name": "hen"}}


def hugging_face(source, box=lambda box: box):
    datasets = pytest.importorskip("datasets")
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float64"))),
        "category": datasets.List(datasets.ClassLabel(names=["cat", "traffic light", "unseen"])),
    }
    size = datasets.Value("int32")
    features = {"image_id": datasets.Value("int64"), "image": datasets.Image(), "width": size, "height": size}
    rows = []
    for image in source["images"]:
        own = [each for each in source["annotations"] if each["image_id"] == image["id"]]
        lists = {"bbox": [box(each["bbox"]) for each in own], "category": [each["category_id"] // 5 for each in own]}
        picture = {"bytes": b"no picture, so decoding it would fail", "path": image["file_name"]}
        rows.append({"image_id": image["id"], "image": picture, "width": 200, "height": 100, "objects": lists})
    return datasets.Dataset.from_list(rows, datasets.Features(features | {"objects": objects}))


def test_hugging_face_s_objects(tmp_path):
    gt, dt = scene()
    gt["images"].append({"id": 12, "file_name": "empty.jpg"})
    truth = hugging_face(gt)
    truth.to_parquet(tmp_path / "validation.parquet")
    results = [each | {"category_id": each["category_id"] // 5} for each in dt["annotations"]]
    for name, rows in {"train-00000-of-00001": [0], "val-00000-of-00002": [0], "val-00001-of-00002": [1, 2]}.items():
        truth.select(rows).to_parquet(tmp_path / f"hub/data/{name}.parquet")
    for source in (truth, truth.shuffle(seed=1), tmp_path / "validation.parquet", tmp_path / "hub"):
        assert evaluate(source, results).stats == evaluate(gt, dt).stats
        read = io.read(source)
        assert read.images[12] == {"id": 12, "file_name": "empty.jpg", "width": 200, "height": 100}
        assert [each["name"] for each in read.categories.values()] == ["cat", "traffic light", "unseen"]
    assert len(io.read(truth.select([1]))) == 6
    assert repr(StreamingEval(gt=truth))
    splits = pytest.importorskip("datasets").DatasetDict(train=truth.select([0]), validation=truth)
    assert [len(io.read(splits, split=split)) for split in (None, "train")] == [12, 6]


def test_box_format_says_what_a_column_of_boxes_holds(tmp_path, capsys):
    gt, dt = scene()
    results = [each | {"category_id": each["category_id"] // 5} for each in dt["annotations"]]
    hugging_face(gt, lambda box: [*box[:2], box[0] + box[2], box[1] + box[3]]).to_parquet(tmp_path / "gt.parquet")
    files = [str(tmp_path / "gt.parquet"), str(saved(tmp_path, {"found.json": results}) / "found.json")]
    assert main(["eval", *files, "--box-format", "xyxy", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["stats"] == pytest.approx(evaluate(gt, dt).stats)


def test_the_box_format_of_arrays_is_not_that_of_a_table():
    pandas = pytest.importorskip("pandas")
    truth = pandas.DataFrame([{"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 20]}])
    found = [{"image_id": 1, "boxes": [[20, 20, 20, 20]], "scores": [1], "labels": [1]}]
    assert evaluate(truth, found, box_format="cxcywh").stats["AP"] == pytest.approx(1)
    evaluator = StreamingEval(gt=truth, box_format="cxcywh")
    evaluator.update(found, found)
    assert evaluator.compute().stats["AP"] == pytest.approx(1)
    corners = pandas.DataFrame([{"image_id": 1, "category_id": 1, "bbox": [10, 10, 30, 30], "score": 1}])
    assert evaluate(truth, corners, box_format="xyxy", target_box_format="xywh").stats["AP"] == pytest.approx(1)


def test_a_struct_is_read_by_its_fields_names():
    polars = pytest.importorskip("polars")
    row = {"image": "a.jpg", "label": "cat"}
    found = polars.DataFrame([row | {"score": 0.9, "bbox": {"ymax": 90.0, "xmin": 10.0, "ymin": 10.0, "xmax": 60.0}}])
    truth = polars.DataFrame([row | {"bbox": [10.0, 10.0, 50.0, 80.0]}])
    for frame in (found, found.to_pandas(), found.to_arrow()):
        assert evaluate(truth, frame).stats["AP"] == pytest.approx(1)
