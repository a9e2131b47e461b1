"""Which files a YOLO dataset consists of: splits, lists, links, subfolders and names."""

import json
import os
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from hotcoco import HotcocoWarning, InputError, evaluate, io
from hotcoco.io._sources.images import image_header
from hotcoco.io._sources.photos import read_photo
from tests.support.yolo import LEFT, LEFT_PIXELS, PHOTO, RIGHT, RIGHT_PIXELS, YAML, dataset, labelled, put, saved

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")
needs_links = pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")


@pytest.mark.parametrize("split", ["val.txt", "[images/val, images/val]"])
def test_an_image_that_is_named_twice(tmp_path, split):
    files = dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9"}, f"val: {split}\nnames: [hen]")
    put(tmp_path, files | {"val.txt": "./images/val/a.jpg\n" * 2})
    with pytest.raises(InputError, match=r"more than once: 1, such as .*a\.jpg. Ultralytics counts them each time"):
        evaluate(tmp_path / "data.yaml", tmp_path / "found", protocol="ultralytics")
    with pytest.warns(HotcocoWarning, match="They count once"):
        assert evaluate(tmp_path / "data.yaml", tmp_path / "found").stats["AP"] == pytest.approx(1)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    """Neither the working folder nor Ultralytics' settings have a dataset."""
    (tmp_path / ".home").mkdir()
    monkeypatch.chdir(tmp_path / ".home")
    monkeypatch.setenv("YOLO_CONFIG_DIR", str(tmp_path / ".home"))


def splits(pattern, *names):
    return {key: each for name in names for key, each in labelled({f"{name}.jpg": LEFT}, pattern.format(name)).items()}


@pytest.mark.parametrize("pattern", ["images/{}", "{}/images", "{}", "obj_{}_data"])
@pytest.mark.parametrize(("train", "val"), [("train2017", "val2017"), ("train", "validation"), ("Train", "valid")])
def test_the_validation_split_is_read(tmp_path, pattern, train, val):
    put(tmp_path, splits(pattern, train, val))
    for wanted, split, other in ((None, val, train), ("val", val, train), ("train", train, val)):
        truth = io.read(tmp_path, split=wanted)
        assert (list(truth.images), truth.origin.split, truth.origin.other_splits) == ([split], split, (other,))
    with pytest.raises(InputError, match=f"no split 'test'. Choose {train} or {val}"):
        io.read(tmp_path, split="test")


@pytest.mark.parametrize("names", [("test", "train"), ("fold1", "fold2"), ("val2014", "val2017")])
def test_splits_are_listed_where_none_is_plainly_validation(tmp_path, names):
    with pytest.raises(InputError, match=f"several splits. Choose {' or '.join(names)} with"):
        io.read(put(tmp_path, splits("images/{}", *names)))


def test_splits_further_down_are_not_read_as_one(tmp_path):
    with pytest.raises(InputError, match=r"splits in its subfolders, such as .*farm.labels.train"):
        io.read(put(tmp_path, splits("farm/images/{}", "train", "val")))


def test_the_split_that_was_read_is_noted(tmp_path):
    put(tmp_path, splits("set/images/{}", "train", "val") | {"found/val.txt": f"{LEFT} .9"})
    result = evaluate(tmp_path / "set", tmp_path / "found")
    assert result.stats["AP"] == pytest.approx(1)
    assert result.notes == [f"{tmp_path / 'set'}: the split 'val' is read, and not 'train'."]


def test_a_flat_folder_follows_its_lists(tmp_path):
    put(tmp_path, labelled({"a.jpg": LEFT, "b.jpg": RIGHT}, "set"))
    with pytest.raises(InputError, match="has no splits"):
        io.read(tmp_path / "set", split="val")
    put(tmp_path, {"set/train.txt": "data/a.jpg\n", "set/val.txt": "/moved/b.jpg\nThumbs.db\n"})
    assert list(io.read(tmp_path / "set").images) == list(io.read(tmp_path / "set/val.txt").images) == ["b"]
    assert list(io.read(tmp_path / "set", split="train").images) == ["a"]


def test_images_without_any_label_file(tmp_path):
    put(tmp_path, {"data.yaml": YAML, "images/val/a.jpg": PHOTO, "labelTxt/a.txt": "0 0 9 0 9 9 0 9 hen 0"})
    with pytest.raises(InputError, match=r"no YOLO label file in .*labels.val"):
        io.read(tmp_path / "data.yaml")


def test_ground_truth_without_objects_is_not_scored(tmp_path):
    put(tmp_path, dataset({"a.jpg": ""}, {"a": f"{LEFT} .9"}))
    with pytest.raises(InputError, match="has no objects"):
        evaluate(tmp_path / "data.yaml", tmp_path / "found")


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "nc: 2\nnames: [hen, duck]"} | labelled({"a.jpg": LEFT}, "images"),  # supervision
        {"data.yaml": "path: .\ntrain: train.txt\nnames: {0: hen, 1: duck}", "train.txt": "data/images/train/a.jpg"}
        | labelled({"a.jpg": LEFT}, "images/train"),  # CVAT
        {"obj.names": "hen\nduck", "train.txt": "data/obj_train_data/a.jpg"}
        | labelled({"a.jpg": LEFT}, "obj_train_data"),
        {"farm.yml": YAML, "hyp.yaml": "lr0: 0.01"} | labelled({"a.jpg": LEFT}),
        {"data.yaml": "all: &all\n  names: [hen, duck]\n  val: no\n<<: *all\nval: images/val"}
        | labelled({"a.jpg": LEFT}),
        {"data.yaml": "val: valid\nnames: [hen, duck]"} | labelled({"a.jpg": LEFT}, "valid/images"),
    ],
)
def test_exporters_layouts(tmp_path, files):
    coco = io.to_coco(put(tmp_path, files))
    assert [each["name"] for each in coco["categories"]] == ["hen", "duck"]
    assert [each["file_name"] for each in coco["images"]] == ["a.jpg"]
    assert coco["annotations"][0]["bbox"] == pytest.approx(LEFT_PIXELS)


@pytest.mark.parametrize("images", ["valid/images", "images/val"])
def test_a_folder_of_labels_takes_the_settings_above_it(tmp_path, images):
    settings = f"val: {images}\nnames: [hen, duck]\nkpt_shape: [2, 2]"
    put(tmp_path, {"tiger-pose.yaml": settings} | labelled({"a.jpg": "0 .5 .5 .4 .4 .4 .4 .6 .6"}, images))
    for source in (tmp_path, tmp_path / images.replace("images", "labels")):
        coco = io.to_coco(io.read(source, split="val"))
        assert [each["name"] for each in coco["categories"]] == ["hen", "duck"]
        assert coco["annotations"][0]["bbox"] == pytest.approx([48, 36, 64, 48])


def test_a_relative_path_is_looked_for_in_the_datasets_dir(tmp_path):
    put(tmp_path / "store/farm", labelled({"a.jpg": LEFT}))
    settings = json.dumps({"datasets_dir": str(tmp_path / "store")})
    put(tmp_path, {"cfg/farm.yaml": f"path: farm\n{YAML}", ".home/Ultralytics/settings.json": settings})
    assert len(io.read(tmp_path / "cfg/farm.yaml")) == 1


def test_a_path_that_leads_up_does_so_where_it_can(tmp_path):
    put(tmp_path, labelled({"above.jpg": LEFT}, "valid/images") | labelled({"beside.jpg": LEFT}, "set/valid/images"))
    put(tmp_path, {"set/data.yaml": "val: ../valid/images\nnc: 1"})
    assert list(io.read(tmp_path / "set/data.yaml").images) == ["above"]


@needs_links
def test_links_are_followed(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}) | {"images/val/more/b.jpg": PHOTO, "store/b.txt": RIGHT})
    (tmp_path / "labels/val/more").symlink_to(tmp_path / "store")
    (tmp_path / "images/val/more/again").symlink_to(tmp_path / "images/val")
    assert len(io.read(tmp_path / "data.yaml")) == 2
    put(tmp_path, {"other/data.yaml": "val: val\nnc: 1"})
    (tmp_path / "other/val").symlink_to(tmp_path / "images/val")
    assert len(io.read(tmp_path / "other/data.yaml")) == 2


@pytest.mark.parametrize("settings", [YAML, "val: [images/val/day, images/val/night]\nnames: [hen, duck]"])
@pytest.mark.parametrize("separator", ["_", "/"])
def test_an_image_is_known_by_its_path(tmp_path, settings, separator):
    found = {f"day{separator}1": f"{LEFT} .9", f"night{separator}1": f"{RIGHT} .8"}
    put(tmp_path, dataset({"day/1.jpg": LEFT, "night/1.jpg": RIGHT}, found, settings))
    images = io.read(tmp_path / "data.yaml").images
    assert {each: record["file_name"] for each, record in images.items()} == {
        "day/1": "day/1.jpg",
        "night/1": "night/1.jpg",
    }
    assert evaluate(tmp_path / "data.yaml", tmp_path / "found").stats["AP"] == pytest.approx(1)
    with pytest.raises(InputError, match=r"several images that '1\.jpg'.*'day/1\.jpg' and 'night/1\.jpg'"):
        evaluate(tmp_path / "data.yaml", [saved("1.jpg", LEFT_PIXELS)])


def test_an_image_without_labels_is_not_taken_for_one_in_another_folder(tmp_path):
    files = {"labels/day/1.txt": LEFT, "found/day_1.txt": f"{LEFT} .8", "found/night_1.txt": f"{LEFT} .9"}
    assert evaluate(put(tmp_path, files) / "labels", tmp_path / "found").stats["AP"] == pytest.approx(0.5)


@pytest.mark.parametrize("names", [("1.jpg", "001.jpg"), ("a.png", "a.png.jpg")])
def test_names_that_are_nearly_the_same(tmp_path, names):
    stems = [name.rpartition(".")[0] for name in names]
    put(tmp_path, dataset({names[0]: LEFT, names[1]: RIGHT}, {stems[0]: f"{LEFT} .9", stems[1]: f"{RIGHT} .9"}))
    for found in (tmp_path / "found", [saved(names[0], LEFT_PIXELS), saved(names[1], RIGHT_PIXELS)]):
        assert evaluate(tmp_path / "data.yaml", found).stats["AP"] == pytest.approx(1)


def test_a_folder_of_some_photographs_changes_no_score(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT, "b.jpg": RIGHT}, {"a": f"{LEFT} .9"}) | {"some/a.jpg": PHOTO})
    inputs = tmp_path / "data.yaml", tmp_path / "found"
    assert evaluate(*inputs, images=tmp_path / "some").stats == evaluate(*inputs).stats
    with pytest.raises(InputError, match="lacks 1 of the 2 images"):
        io.read(put(tmp_path / "bare", {"a.txt": LEFT, "b.txt": RIGHT}), images=tmp_path / "some")


def test_a_label_file_without_an_image(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}) | {"labels/val/gone.txt": LEFT})
    with pytest.warns(HotcocoWarning, match=r"left out: 1 of 2, such as .*gone\.txt"):
        assert len(io.read(tmp_path)) == 1


def test_several_runs_are_not_taken_for_splits(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}) | {f"runs/{run}/labels/a.txt": f"{LEFT} .9" for run in ("val", "val2")})
    with pytest.raises(InputError, match="several runs: val, val2"):
        evaluate(tmp_path / "data.yaml", tmp_path / "runs")


def test_a_run_that_saved_only_json(tmp_path):
    put(tmp_path, dataset({"a.jpg": LEFT}) | {"run/predictions.json": [saved("a.jpg", LEFT_PIXELS)]})
    (tmp_path / "run/labels").mkdir()
    assert evaluate(tmp_path / "data.yaml", tmp_path / "run").stats["AP"] == pytest.approx(1)


def test_a_track_s_id_is_no_score(tmp_path):
    truth = io.read(put(tmp_path, labelled({"a.jpg": f"{LEFT} 0\n{RIGHT} 1\n0 .1 .1 .1 .1"})))
    assert [each.get("track_id") for each in io.to_coco(truth)["annotations"]] == [0, 1, None]


def test_reading_in_threads_leaves_the_warning_filters_alone(tmp_path):
    put(tmp_path, dataset({f"{number}.png": LEFT for number in range(40)}))
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        assert list(map(len, pool.map(io.read, [tmp_path] * 16))) == [40] * 16
    assert warnings.filters == before


@pytest.mark.parametrize("line", ["nc: 2.0", "valid: elsewhere", "kpt_shape: []", "val_size: 0.2\ntest: []"])
def test_keys_that_ultralytics_accepts(tmp_path, line):
    put(tmp_path, dataset({"a.jpg": LEFT}, {"a": f"{LEFT} .9"}, YAML + line))
    split = "all" if "size" in line else None
    assert evaluate(tmp_path / "data.yaml", tmp_path / "found", split=split).stats["AP"] == pytest.approx(1)


def test_an_image_that_is_called_classes(tmp_path):
    put(tmp_path, dataset({"classes.jpg": LEFT}, {"classes": f"{LEFT} .9"}))
    assert evaluate(tmp_path / "data.yaml", tmp_path / "found").stats["AP"] == pytest.approx(1)


def test_a_corrupt_image_is_named_where_ultralytics_has_replaced_pillows_open(tmp_path, monkeypatch):
    def install_a_package(*args, **kwargs):
        raise ModuleNotFoundError("pi_heif")

    monkeypatch.setattr("PIL.Image.open", install_a_package)
    (tmp_path / "a.jpg").write_text("not an image")
    with pytest.raises(InputError, match=r"a\.jpg is not an image"):
        image_header(str(tmp_path / "a.jpg"))
    with pytest.raises(InputError, match=r"a\.jpg cannot be read as an image"):
        read_photo(tmp_path / "a.jpg", {}, "report")
