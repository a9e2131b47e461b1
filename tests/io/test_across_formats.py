"""What holds in every format alike: splits stay apart, and images and classes are joined by what they are."""

import json

import pytest

from hotcoco import InputError, evaluate, io
from hotcoco.cli import main
from tests.support.exports import dataset, saved, voc, written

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
