"""Data frames give the scores of the same annotations in COCO's format."""

import pytest

from hotcoco import InputError, StreamingEval, evaluate, io
from tests.support.exports import blank_images, scene, written

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")


@pytest.fixture(params=["pandas", "polars", "pyarrow"])
def frame_of(request):
    library = pytest.importorskip(request.param)
    return library.Table.from_pylist if request.param == "pyarrow" else library.DataFrame


def by_name(source):
    """As TensorFlow's tutorials have it: `width` and `height` are the image's."""
    files = {each["id"]: each["file_name"] for each in source["images"]}
    names = {each["id"]: each["name"] for each in source["categories"]}
    return [
        {"filename": files[each["image_id"]], "width": 200, "height": 100, "class": names[each["category_id"]]}
        | {"xmin": x, "ymin": y, "xmax": x + w, "ymax": y + h}
        | ({"confidence": each["score"]} if "score" in each else {})
        for each in source["annotations"]
        for x, y, w, h in [each["bbox"]]
    ]


def test_frames_by_id_and_by_name(frame_of):
    gt, dt = scene()
    expected = evaluate(gt, dt).stats
    truths, found = frame_of(gt["annotations"]), frame_of(dt["annotations"])
    named_truths, named = frame_of(by_name(gt)), frame_of(by_name(dt))
    pairs = [(gt, found), (truths, found), (truths, dt["annotations"]), (gt, named), (named_truths, named)]
    for pair in [*pairs, (named_truths, dt), (io.from_frame(truths), io.from_frame(found))]:
        assert evaluate(*pair).stats == expected
    assert repr(StreamingEval(gt=truths))


def test_yolo_predictions_for_an_image_that_the_frame_omits(frame_of, tmp_path):
    gt, dt = scene()
    gt["annotations"] = [each for each in gt["annotations"] if each["image_id"] == 10]
    found, images = written(dt, tmp_path, "yolo")[0], blank_images(tmp_path / "pictures", gt)
    assert evaluate(frame_of(by_name(gt)), found, images=images).stats == pytest.approx(evaluate(gt, dt).stats)


def test_columns_of_other_names(frame_of):
    gt, dt = scene()
    rows = [
        {"picture": each["image_id"], "label": each["category_id"], "p": each["score"], "bbox": [x, y, x + w, y + h]}
        for each in dt["annotations"]
        for x, y, w, h in [each["bbox"]]
    ]
    found = io.from_frame(frame_of(rows), columns={"image_id": "picture", "score": "p"}, box_format="xyxy")
    assert evaluate(gt, found).stats == evaluate(gt, dt).stats
    with pytest.raises(InputError, match="no column 'image_id' or 'file_name'"):
        evaluate(gt, frame_of(rows))


def test_empty_cells(frame_of):
    rows = by_name(scene()[0])
    blank = dict.fromkeys(rows[0]) | {"filename": "background.jpg"}
    assert list(io.from_frame(frame_of([*rows, blank])).images) == ["0001.jpg", "b.v2.png", "background.jpg"]
    rows[3]["ymax"] = None
    with pytest.raises(InputError, match="row 3: 'ymax'"):
        io.from_frame(frame_of(rows))


def test_masks(frame_of):
    triangle = {"image_id": 1, "category_id": 1, "segmentation": [[0.0, 0, 9, 0, 0, 9]], "width": 10, "height": 10}
    assert evaluate(frame_of([triangle]), frame_of([triangle | {"score": 0.5}]), "segm").stats["AP"] == pytest.approx(1)
