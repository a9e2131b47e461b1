"""What holds in every format alike: splits stay apart, and images and classes are joined by what they are."""

import json
import os

import pytest

from hotcoco import InputError, StreamingEval, evaluate, io
from hotcoco.cli import main
from tests.support.exports import blank_images, dataset, saved, voc, written

HEN, DUCK = ("hen", 10, 10, 50, 50), ("duck", 100, 20, 150, 70)
LABELME = {"shapes": [{"label": "hen", "points": [[10, 10], [50, 50]], "shape_type": "rectangle"}]}
LABEL_FILES = {
    "voc": (".xml", voc(HEN)),
    "labelme": (".json", LABELME),
    "text": (".txt", "hen 10 10 50 50"),
    "dota": (".txt", "10 10 50 10 50 50 10 50 hen 0"),
}
HEADINGS = "image,class,xmin,ymin,xmax,ymax,score\n"

each_label_format = pytest.mark.parametrize(("suffix", "text"), LABEL_FILES.values(), ids=LABEL_FILES)


def ap(gt, dt, **options):
    return round(evaluate(gt, dt, **options).stats["AP"], 6)


@each_label_format
@pytest.mark.parametrize("form", ["labels/{}", "{}/labels", "annotations/{}"])
def test_splits_beside_their_images(tmp_path, suffix, text, form):
    files = {f"{form.format('train')}/a{suffix}": text, f"{form.format('val')}/b{suffix}": text}
    truth = io.read(saved(tmp_path, files | {form.format("val").replace("labels", "images") + "/.keep": ""}))
    assert (list(truth.images), truth.origin.other_splits) == (["b"], ("train",))


@each_label_format
@pytest.mark.parametrize("folder", ["", "ImageSets/", "ImageSets/Main/", "ImageSets/Segmentation/"])
def test_splits_in_lists(tmp_path, suffix, text, folder):
    lists = {f"{folder}train.txt": "a\n", f"{folder}val.txt": "./images/b.jpg ./annotations/b.xml\n"}
    saved(tmp_path, lists | {f"annotations/{name}{suffix}": text for name in "ab"})
    assert [list(io.read(tmp_path, split=split).images) for split in (None, "train", "all")] == [
        ["b"],
        ["a"],
        ["a", "b"],
    ]


@each_label_format
def test_splits_further_down_are_not_read_as_one(tmp_path, suffix, text):
    saved(tmp_path, {f"data/train/a{suffix}": text, f"data/val/b{suffix}": text})
    with pytest.raises(InputError, match="several splits below it"):
        io.read(tmp_path)
    assert (len(io.read(tmp_path / "data")), len(io.read(tmp_path, split="all"))) == (1, 2)


def test_the_folder_above_a_voc_dataset(tmp_path):
    files = {"Annotations/a.xml": voc(HEN), "Annotations/b.xml": voc(HEN), "ImageSets/Main/val.txt": "b"}
    saved(tmp_path / "VOC2007", files)
    with pytest.raises(InputError, match="VOC2007, which has splits"):
        io.read(tmp_path)


def test_write_reads_the_split_that_it_writes(tmp_path):
    saved(tmp_path / "voc", {"train/seen.xml": voc(HEN), "val/unseen.xml": voc(HEN)})
    io.write(tmp_path / "voc", tmp_path / "yolo", "yolo", split="train")
    assert [path.name for path in (tmp_path / "yolo/labels/train").iterdir()] == ["seen.txt"]


def test_a_class_has_one_id_in_all_splits(tmp_path):
    saved(tmp_path / "voc", {"train/a.xml": voc(DUCK, HEN), "val/b.xml": voc(HEN)})
    for split in ("train", "val"):
        assert main(["convert", str(tmp_path / "voc"), str(tmp_path / f"{split}.json"), "--split", split]) == 0
        categories = json.loads((tmp_path / f"{split}.json").read_text())["categories"]
        assert categories == [{"id": 1, "name": "duck"}, {"id": 2, "name": "hen"}]


@pytest.mark.parametrize("format", ["voc", "dota", "open-images"])
def test_a_stem_that_ends_like_an_image(tmp_path, format):
    objects = [{"bbox": [10, 10, 40, 40]}, {"bbox": [100, 20, 40, 40], "image_id": 11}]
    truth = dataset(*objects, files=("a.png", "a.png.jpg"))
    results = io.read([each | {"score": 0.9} for each in truth["annotations"]], gt=truth)
    found, _ = written(results, tmp_path / "found", format)
    converted, _ = written(truth, tmp_path / "truth", format)
    assert ap(truth, found) == ap(converted, found) == 1


@pytest.mark.parametrize("name", ["found.csv", "found"])
def test_classes_that_are_called_by_digits(tmp_path, name):
    saved(tmp_path, {"found.csv": f"{HEADINGS}a.jpg,6,10,10,50,50,.9", "found/a.txt": "6 .9 10 10 50 50"})
    truth = dataset({"bbox": [10, 10, 40, 40]}, names=("6", "4"), files=["a.jpg"])
    assert ap(truth, tmp_path / name) == 1


def test_digits_in_ground_truth_join_names(tmp_path):
    saved(tmp_path, {"truth.csv": f"{HEADINGS}a.jpg,6,10,10,50,50,"})
    assert (
        ap(tmp_path / "truth.csv", dataset({"bbox": [10, 10, 40, 40], "score": 0.9}, names="64", files=["a.jpg"])) == 1
    )


def test_digits_that_could_be_names_or_ids(tmp_path):
    found = saved(tmp_path, {"found.csv": f"{HEADINGS}a.jpg,5,10,10,50,50,.9"}) / "found.csv"
    truth = dataset({"bbox": [10, 10, 40, 40]}, names=("5", "3"), files=["a.jpg"])
    with pytest.raises(InputError, match="class 5 may be a name, or the number of the class '3'"):
        evaluate(truth, found)
    assert ap(truth, found, match_by="name") == 1


def test_numbers_do_not_join_names(tmp_path):
    files = {"numbers.csv": f"{HEADINGS}a.jpg,0,10,10,50,50,.9", "names.csv": f"{HEADINGS}a.jpg,hen,10,10,50,50,.9"}
    saved(tmp_path, files)
    for truth, found in (("numbers.csv", "names.csv"), ("names.csv", "numbers.csv")):
        with pytest.raises(InputError, match="--names"):
            evaluate(tmp_path / truth, tmp_path / found)
        assert ap(tmp_path / truth, tmp_path / found, names=["hen"]) == 1


def test_an_angle_is_not_dropped_unasked(tmp_path):
    path = saved(tmp_path, {"a.csv": "image,label,x,y,w,h,angle,score\na.jpg,ship,50,50,80,6,0.7,.9"}) / "a.csv"
    with pytest.raises(InputError, match="has a column 'angle'"):
        evaluate(path, path)
    assert ap(path, path, iou_type="bbox") == 1


@pytest.mark.parametrize(
    "shape", ["x1,y1,x2,y2,x3,y3,x4,y4\n{}10,86,14,90,94,10,90,6", "cx,cy,w,h,angle\n{}50,48,99,6,2"]
)
def test_a_table_s_oriented_boxes_are_not_scored_upright_unasked(tmp_path, shape):
    saved(tmp_path, {"found.csv": "image,label,score," + shape.format("0001.jpg,cat,.9,")})
    with pytest.raises(InputError, match="has oriented boxes"):
        evaluate(dataset({"bbox": [10, 6, 84, 84]}), tmp_path / "found.csv")


def test_a_table_s_column_of_splits(tmp_path):
    rows = "image,class,xmin,ymin,xmax,ymax,split,score\na,hen,10,10,50,50,train,{0}\nb,hen,10,10,50,50,valid,{0}\n"
    saved(tmp_path, {"truth.csv": rows.format(""), "found.csv": rows.format(0.9)})
    result = evaluate(tmp_path / "truth.csv", tmp_path / "found.csv")
    assert round(result.stats["AP"], 6) == 1
    assert result.notes[0].endswith("the split 'valid' is read, and not 'train'.")
    assert list(io.read(tmp_path / "truth.csv", split="train").images) == ["a"]
    assert len(io.read(tmp_path / "truth.csv", split="all")) == 2


def test_a_table_s_confidence_in_words(tmp_path):
    assert not io.read(saved(tmp_path, {"a.csv": f"{HEADINGS}a,hen,1,1,5,5,high"}) / "a.csv").has_scores


def test_a_pose_in_a_table_has_part_of_its_box_as_its_area(tmp_path):
    person = {"image_id": 10, "category_id": 3, "bbox": [50, 25, 100, 50], "keypoints": [100, 50, 2] * 17}
    found = [person | {"keypoints": [105, 50, 1] * 17, "score": 0.9}]
    table = saved(tmp_path, {"a.jsonl": person}) / "a.jsonl"
    whole, part = (ap(dataset(person | {"area": area}), found, iou_type="keypoints") for area in (5000, 2650))
    assert ap(table, found, iou_type="keypoints") == part < whole


def test_names_in_another_order_renumber_a_yolo_dataset(tmp_path, monkeypatch):
    files = {"data.yaml": "val: labels\nnames: [hen, duck]", "labels/a.txt": "0 .5 .5 .2 .2", "order.txt": "duck\nhen"}
    monkeypatch.chdir(saved(tmp_path, files))
    assert main(["convert", "data.yaml", "out", "--to", "yolo", "--names", "order.txt"]) == 0
    assert (tmp_path / "out/labels/val/a.txt").read_text().startswith("1 ")


@pytest.mark.parametrize("settings", [{}, {"data.yaml": "val: images/val\nnames: [hen]"}])
@pytest.mark.parametrize("notes", ["Taken on the farm.", "# The farm", ""])
def test_notes_in_a_yolo_dataset_s_folder(tmp_path, settings, notes):
    saved(tmp_path, settings | {"labels/val/a.txt": "0 .5 .5 .2 .2", "notes.txt": notes})
    assert list(io.read(tmp_path).images) == ["a"]


@pytest.mark.parametrize("name", ["comp4_det_test_hen.txt", "Task1_hen.txt"])
def test_files_for_classes_that_are_all_empty(tmp_path, name):
    saved(tmp_path, {"truth/a.xml": voc(HEN), f"found/{name}": ""})
    assert ap(tmp_path / "truth", tmp_path / "found") == 0


@pytest.mark.parametrize(
    "command", ["eval truth found", "compare truth found found", "report truth found", "check truth"]
)
def test_commands_say_which_split_they_read(tmp_path, monkeypatch, capsys, command):
    files = {"truth/train/a.xml": voc(HEN), "truth/val/b.xml": voc(HEN), "found/b.txt": "hen .9 10 10 50 50"}
    monkeypatch.chdir(saved(tmp_path, files))
    assert main(command.split()) == 0
    assert "the split 'val' is read, and not 'train'" in "".join(capsys.readouterr())


def test_a_stream_needs_objects(tmp_path):
    with pytest.raises(InputError, match="has no objects"):
        StreamingEval(gt=saved(tmp_path, {"a.xml": voc()}))


def test_a_folder_of_images_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="must be a folder"):
        evaluate(dataset({"bbox": [0, 0, 5, 5]}), [], images=tmp_path / "absent")


def test_a_list_of_another_tool_is_not_blamed_on_a_swap(tmp_path, capsys):
    saved(tmp_path, {"a.json": [{"image": "a.jpg", "annotations": []}]})
    assert main(["check", str(tmp_path / "a.json")]) == 2
    assert "not in COCO's format, but a list of records with 'image', 'annotations'" in capsys.readouterr().err


def test_a_folder_s_table_is_suggested(tmp_path):
    with pytest.raises(InputError, match=r"Name the file to read, such as .*labels\.csv"):
        io.read(saved(tmp_path, {"labels.csv": HEADINGS}))


def test_predictions_in_splits_follow_their_ground_truth(tmp_path):
    files = {"truth/train/a.xml": voc(HEN), "truth/val/b.xml": voc(HEN)}
    saved(tmp_path, files | {"found/train/a.txt": "hen .9 70 70 90 90", "found/val/b.txt": "hen .8 10 10 50 50"})
    assert [ap(tmp_path / "truth", tmp_path / "found", split=split) for split in ("val", "train")] == [1, 0]


@pytest.mark.parametrize("name", ["_annotations.csv", "_annotations.coco.json"])
def test_files_of_predictions_in_splits_follow_their_ground_truth(tmp_path, name):
    truth = io.read(saved(tmp_path / "truth", {"test/_annotations.coco.json": dataset({"bbox": [0, 0, 9, 9]})}))
    for split, x in {"valid": 50, "test": 0}.items():
        results = [{"image_id": 10, "category_id": next(iter(truth.categories)), "bbox": [x, 0, 9, 9], "score": 0.9}]
        io.write(results, tmp_path / "found" / split / name, "table" if name.endswith(".csv") else "coco")
    assert ap(truth, tmp_path / "found") == 1


def test_a_yolo_file_s_suffix_in_capitals(tmp_path):
    assert io.read(saved(tmp_path, {"A.TXT": "0 .5 .5 .2 .2"}) / "A.TXT").origin.format == "yolo"


def test_a_folder_is_listed_once(tmp_path, monkeypatch):
    saved(tmp_path, {"a.txt": "0 .5 .5 .2 .2"})
    listed, scandir = [], os.scandir
    monkeypatch.setattr(os, "scandir", lambda folder: listed.append(folder) or scandir(folder))
    assert len(io.read(tmp_path)) == 1
    assert listed == [str(tmp_path)]
    assert len(io.read(saved(tmp_path, {"b.txt": "0 .5 .5 .2 .2"}))) == 2


@pytest.mark.parametrize(
    ("files", "objects"),
    [
        ({"a.xml": voc(HEN, ("hen", 60, 60, 90, 90, "<difficult>1</difficult>"))}, 1),
        ({"a.txt": "10 10 50 10 50 50 10 50 hen 0\n60 60 90 60 90 90 60 90 hen 1"}, 2),
    ],
    ids=["voc", "dota"],
)
def test_difficult_objects_count_as_ultralytics_converts_them(tmp_path, files, objects):
    saved(tmp_path / "truth", files)
    saved(tmp_path, {"found.csv": f"{HEADINGS}a,hen,10,10,50,50,.9"})
    result = evaluate(tmp_path / "truth", tmp_path / "found.csv", "bbox", protocol="ultralytics")
    assert result.per_class[0]["num_gt"] == objects
    assert result.stats["recall"] == 1 / objects


def test_a_table_keeps_a_track_s_id(tmp_path):
    table, _ = written(dataset({"bbox": [0, 0, 5, 5], "track_id": 4}), tmp_path, "table")
    assert io.to_coco(table)["annotations"][0]["track_id"] == 4


def test_spaces_around_a_name_make_no_class(tmp_path):
    rows = [json.dumps({"image": "a", "label": label, "bbox": [0, 0, 5, 5]}) for label in ("hen", " hen ")]
    assert list(io.read(saved(tmp_path, {"a.jsonl": "\n".join(rows)}) / "a.jsonl").categories) == ["hen"]


def test_ultralytics_own_lists_of_splits(tmp_path):
    files = {f"labels/{name}.txt": "0 .5 .5 .2 .2" for name in "ab"}
    saved(tmp_path, files | {"autosplit_train.txt": "./images/a.jpg", "autosplit_val.txt": "./images/b.jpg"})
    with pytest.raises(InputError, match="Choose autosplit_train or autosplit_val"):
        io.read(tmp_path)
    assert list(io.read(tmp_path, split="autosplit_val").images) == ["b"]


def test_roboflow_s_folder_is_written_as_its_split(tmp_path):
    saved(tmp_path, {"train/_annotations.coco.json": dataset({"bbox": [0, 0, 5, 5]})})
    io.write(tmp_path / "train", tmp_path / "yolo", "yolo", split="train")
    assert (tmp_path / "yolo/labels/train/0001.txt").exists()


def test_digits_that_are_among_the_given_names(tmp_path):
    truth = "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,200,100,1,80,40,120,60"
    saved(tmp_path, {"truth.csv": truth, "found/a.txt": "0 .5 .5 .2 .2 .9"})
    assert ap(tmp_path / "truth.csv", tmp_path / "found", names=["1", "2"]) == 1


DICE = {
    "truth.csv": f"{HEADINGS}a.jpg,1,80,40,120,60,\nb.jpg,2,0,0,9,9,",
    "truth/a.txt": "1 80 40 120 60",
    "truth/b.txt": "2 0 0 9 9",
    "found/a.txt": "0 .5 .5 .2 .2 .9",
    "found/b.txt": "1 .0225 .045 .045 .09 .9",
}


@pytest.mark.parametrize("truth", ["truth.csv", "truth"])
def test_digits_that_are_not_a_model_s_class_numbers(tmp_path, truth):
    sides = saved(tmp_path, DICE) / truth, tmp_path / "found"
    images = blank_images(tmp_path / "photos", dataset(files=["a.jpg", "b.jpg"]))
    with pytest.raises(InputError, match=r"do not seem to be the class numbers.*--names"):
        evaluate(*sides, images=images)
    assert ap(*sides, images=images, names=["1", "2"]) == 1
    assert ap(*sides, images=images, match_by="id") == 0


def test_digits_in_text_that_are_both_names_and_numbers(tmp_path):
    sides = saved(tmp_path, DICE) / "truth", tmp_path / "found"
    options = {"images": blank_images(tmp_path / "photos", dataset(files=["a.jpg", "b.jpg"])), "names": ["1", "2", "3"]}
    with pytest.raises(InputError, match="class 1 may be a name, or the number of the class '2'"):
        evaluate(*sides, **options)
    assert ap(*sides, match_by="name", **options) == 1


@pytest.mark.parametrize("format", ["yolo", "voc", "dota", "cvat", "table"])
def test_converted_results_fit_the_ground_truth_in_both_forms(tmp_path, format):
    objects = [{"bbox": [10, 10, 40, 40], "category_id": 5}, {"bbox": [100, 20, 40, 40], "image_id": 11}]
    images = blank_images(tmp_path / "photos", dataset())
    truth, _ = written(dataset(*objects), tmp_path, format)
    results = io.to_coco(io.read(dataset(*[each | {"score": 0.9} for each in objects]), gt=truth, images=images))
    assert ap(truth, results, images=images) == 1
    assert ap(io.to_coco(io.read(truth, images=images)), results) == 1


def test_ultralytics_results_for_a_table_of_class_numbers(tmp_path):
    truth = saved(tmp_path, {"truth.csv": f"{HEADINGS}a.jpg,3,10,10,50,50,"}) / "truth.csv"
    found = [{"image_id": "a", "file_name": "a.jpg", "category_id": 4, "bbox": [10, 10, 40, 40], "score": 0.9}]
    with pytest.raises(InputError, match="which count from 1"):
        evaluate(truth, found)
    assert ap(truth, found, names=list("abcd")) == ap(truth, found, category_map={4: 3}) == 1
