"""The report says what the analyses return, for any result. tests/browser drives the page itself."""

import base64
import io
import json
import re
import sys
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, StreamingEval, analysis, evaluate, report
from hotcoco._protocols import PROTOCOLS
from hotcoco.cli import main
from hotcoco.report import _gallery
from tests.support.detections import EXAMPLES, HERE, TASKS, THERE, dataset, detection, example, truth
from tests.support.reports import MARKUP, Page, every_error
from tests.support.video_tracks import videos_and_results

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


@pytest.fixture
def written(tmp_path):
    return lambda results, **options: Page(report.write(results, tmp_path / "a" / "r.html", resamples=40, **options))


def photo_of(image):
    return Image.open(io.BytesIO(base64.b64decode(image["photo"].partition(",")[2])))


def test_the_verdict_has_the_numbers_of_the_analyses(written):
    result = evaluate(*TASKS["bbox"])
    text, interval, point = (
        written(result).text,
        analysis.interval(result, resamples=40),
        analysis.operating_point(result),
    )
    assert f"The model scores AP {result.stats['AP']:.3f}." in text
    assert f"interval is {interval.stats['low']:.3f} to {interval.stats['high']:.3f}" in text
    assert f"Score ≥ {point.short_score} At this best F1 it finds {point.stats['recall']:.0%}" in text
    errors = analysis.errors(result)
    assert f"These errors cost {max(errors.stats[kind] for kind in errors.counts):.3f}" in text
    assert "Worst images 4.jpg" in text


def test_the_better_model_comes_first_and_a_tie_has_no_winner(written):
    gt, detections = example()
    full, weak = evaluate(gt, detections), evaluate(gt, detections[::4])
    page, gap = written({"weak": weak, "full": full}), analysis.compare(weak, full, resamples=40).stats
    assert f"full is better than weak. The difference in AP is {gap['difference']:+.3f}" in page.text
    assert f"{gap['low']:+.3f} to {gap['high']:+.3f}" in page.text
    assert [model["name"] for model in page.data["models"]] == ["full", "weak"]
    assert "These images cannot tell a from b." in written({"a": full, "b": full, "weak": weak}).text


def test_results_that_cannot_be_compared_are_refused(written):
    with pytest.raises(InputError, match="image"):
        written({"all": evaluate(*TASKS["bbox"]), "some": evaluate(*TASKS["bbox"], image_ids=[1])})
    for wrong in ({}, [evaluate(*TASKS["bbox"])], {"a": "boxes.json"}):
        with pytest.raises(InputError, match="give a"):
            written(wrong)


def test_each_error_is_marked_with_its_type_and_its_object(written):
    first, second = written(evaluate(*every_error()), score=0.4).data["images"]
    (drawing,) = first["drawings"]
    assert (first["name"], second["name"], drawing["tp"], drawing["fp"], drawing["fn"]) == (
        "Image 1",
        "Image 2",
        1,
        5,
        4,
    )
    marks = drawing["marks"]
    assert [mark["type"] for mark in marks[:6]] == ["Dupe", "Cls", "Loc", "Both", "Bkg", "TP"]
    assert [marks[mark["aim"]]["bbox"][:2] for mark in marks[:4]] == [[0, 0], [20, 0], [40, 0], [0, 20]]
    assert Counter(mark["type"] for mark in marks[6:]) == {"Explained": 2, "Miss": 2, "Found": 1}


def test_a_small_gallery_still_has_the_worst_image_of_a_rare_class(written):
    truths = [truth(1, image=image) for image in range(1, 9) for _ in range(image)] + [truth(2, image=9)]
    page = written(evaluate(dataset(truths, num_images=9), [detection(1)]), max_images=4)
    assert {"Image 8", "Image 9"} <= {image["name"] for image in page.data["images"]}
    assert len(page.data["images"]) == 4


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_protocol_has_a_report(protocol, written):
    iou_type, options = {"dota": "obb", "crowdpose": "keypoints"}.get(protocol, "bbox"), {}
    gt, detections = example(iou_type if iou_type in TASKS else "bbox")
    if iou_type == "obb":
        for each in [*gt["annotations"], *detections]:
            each["obb"] = truth(1, each["bbox"])["segmentation"][0]
    if protocol == "crowdpose":
        gt["images"], options = (
            [image | {"crowdIndex": image["id"] / 9} for image in gt["images"]],
            {"sigmas": [0.1] * 17},
        )
    if "neg_category_ids" in PROTOCOLS[protocol].selector.image_fields:
        gt = EXAMPLES / "lvis.json"
    if protocol == "youtube-vis":
        iou_type, (gt, detections) = "segm", videos_and_results(1)
    result = evaluate(gt, detections, iou_type, protocol=protocol, **options)
    page, point = written(result), analysis.operating_point(result).stats
    assert f"scores AP {result.stats['AP']:.3f}" in page.text
    drawings = [image["drawings"][0] for image in page.data["images"]]
    assert [sum(each[key] for each in drawings) for key in ("fp", "fn")] == [point["fp"], point["fn"]]


@pytest.mark.parametrize(("iou_type", "field"), [("segm", "rle"), ("boundary", "rle"), ("keypoints", "points")])
def test_masks_and_poses_are_drawn(iou_type, field, written):
    images = written(evaluate(*TASKS.get(iou_type, TASKS["segm"]), iou_type)).data["images"]
    assert {field in mark for image in images for mark in image["drawings"][0]["marks"]} == {True}


def test_an_oriented_box_keeps_its_corners(written):
    corners = [10, 0, 20, 10, 10, 20, 0, 10]
    (image,) = written(evaluate(dataset([truth(1, obb=corners)]), [], "obb")).data["images"]
    (mark,) = image["drawings"][0]["marks"]
    assert (np.ravel(mark["lines"]).tolist(), mark["bbox"]) == ([*corners, 10, 0], [0, 0, 20, 20])


def test_the_findings_of_the_checks_are_among_the_doubts(written):
    gt = dataset([truth(1), truth(1), truth(2), truth(3)])
    check = analysis.check(gt)
    verdict, _, rest = written(evaluate(gt, []), findings=check.findings).text.partition("How good is it?")
    assert check.findings[0].message[1:50] in verdict
    assert [rest.count(finding.message[1:]) for finding in check.findings] == [1] * len(check.findings)


@pytest.mark.parametrize("strays", [(1, 3), (3, 1), (1, 2), (2, 3)])
def test_streamed_models_may_have_seen_different_labels(written, strays):
    def streamed(stray):
        stream = StreamingEval(keep_shapes=True)
        found = {"boxes": [[0, 0, 9, 9], [50, 50, 60, 60]], "scores": [0.5, 0.9], "labels": [2, stray]}
        stream.update([found], [{"boxes": [[0, 0, 9, 9]], "labels": [2]}])
        return stream.compute()

    data = written({f"with {stray}": streamed(stray) for stray in strays}).data
    names = [each["name"] for each in data["classes"]]
    assert names == [str(label) for label in sorted({2, *strays})]
    for model, drawing in zip(data["models"], data["images"][0]["drawings"], strict=True):
        stray = model["name"][-1]
        assert [(mark["type"], names[mark["class"]]) for mark in drawing["marks"]] == [("Bkg", stray), ("TP", "2")]
        assert [counts[-1] for counts in model["fp"]] == [int(name == stray) for name in names]


def test_a_streamed_result_says_what_is_left_out(written):
    stream = StreamingEval(gt=dataset([truth(1), truth(1, THERE)]))
    stream.update([{"boxes": [HERE], "scores": [0.9], "labels": [1]}], [{"image_id": 1}])
    page = written(stream.compute())
    assert "The types of error are left out." in page.text
    assert "They are not drawn, because the shapes were not kept." in page.text
    assert page.data["images"] == []


@pytest.mark.parametrize(
    ("truths", "detections", "options", "sentence"),
    [
        ([], [], {}, "There is nothing to score."),
        ([], [detection(1)], {}, "There is nothing to score."),
        ([truth(1)], [], {}, "No threshold on the score finds any object."),
        ([truth(1)], [detection(1)], {}, "No image has an error"),
        ([truth(1)], [detection(1, score=37.5), detection(2, score=-4)], {}, "Calibration is left out."),
        ([truth(1)], [detection(1, score=np.inf), detection(2, [np.nan] * 4, np.nan)], {}, "scores AP 1.000"),
        ([truth(1)], [detection(2)], {"class_agnostic": True, "iou_thrs": [0.75]}, "A match needs IoU 0.75"),
    ],
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_unusual_results(truths, detections, options, sentence, written):
    result = evaluate(dataset(truths), detections, **options)
    assert sentence in written(result).text
    assert "How do they compare?" in written({"a": result, "b": result}).text


def test_slices_by_a_key_of_the_images(written):
    gt, detections = example()
    for image in gt["images"]:
        image["weather"] = "fog" if image["id"] < 4 else "sun"
    result = evaluate(gt, detections)
    assert (
        f"{result.subset([1, 2, 3]).stats['AP']:.3f}" in written(result, slice_by="weather").text.split("fog")[1][:30]
    )
    with pytest.raises(InputError, match="season"):
        written(result, slice_by=["season"])


def test_names_stay_text_and_the_page_links_to_nothing(written):
    gt, detections = every_error([*MARKUP[:2], "\ud800"])
    for image, name in zip(gt["images"], MARKUP, strict=True):
        image["file_name"] = image["place"] = name
    result = evaluate(gt, detections)
    page = written(dict.fromkeys(MARKUP, result), title=MARKUP[0], slice_by="place")
    assert all(name in page.text for name in MARKUP)
    assert Counter(tag for tag, _ in page.tags if tag in ("script", "img")) == {"script": 2}
    attributes = [(name, value) for _, own in page.tags for name, value in own.items()]
    assert [pair for pair in attributes if pair[0].startswith("on") or pair[1] == "injected"] == []
    assert {value[0] for name, value in attributes if name in ("href", "src") and value != "data:,"} == {"#"}


def test_no_file_name_leads_outside_the_folder(tmp_path, written):
    folder = tmp_path / "images"
    (folder / "deep").mkdir(parents=True)
    (tmp_path / "images-private").mkdir()
    for path in ("images/deep/a.png", "outside.png", "images-private/b.png"):
        Image.new("RGB", (64, 64)).save(tmp_path / path)
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "loop").symlink_to("loop")
    (folder / "up").symlink_to(tmp_path)
    (folder / "text.png").write_text("not a picture")
    inside = ["deep/a.png", "deep\\a.png", "deep/../deep/a.png"]
    others = ["../outside.png", str(tmp_path / "outside.png"), "../images-private/b.png", "link.png", "..\\outside.png"]
    others += ["loop/../link.png", "absent/../link.png", "loop/../up/outside.png", "up/outside.png", "loop"]
    names = [*inside, *others, "text.png", "deep", "a\0.png", "x" * 5000, None]
    gt = dataset([truth(1, image=at) for at in range(1, len(names) + 1)], num_images=len(names))
    for image, name in zip(gt["images"], names, strict=True):
        image["file_name"] = name
    with pytest.warns(HotcocoWarning, match="text.png cannot be read as an image"):
        images = written(evaluate(gt, []), images=folder).data["images"]
    assert len(images) == len(names)
    assert [image["name"] for image in images if "photo" in image] == inside
    with pytest.raises(InputError, match="is not a folder"):
        written(evaluate(gt, []), images=tmp_path / "absent")


@pytest.mark.parametrize("suffix", ["avif", "jp2", "webp"])
def test_photographs_in_other_formats_are_drawn_on(suffix, tmp_path, written):
    gt = dataset([truth(1)])
    gt["images"][0]["file_name"] = f"a.{suffix}"
    Image.new("RGB", (64, 64), "red").save(tmp_path / f"a.{suffix}")
    (image,) = written(evaluate(gt, []), images=tmp_path).data["images"]
    assert photo_of(image).getpixel((9, 9)) == pytest.approx((255, 0, 0), abs=5)


def test_a_few_videos_give_no_verdict_and_the_page_says_why(written):
    gt, detections = example()
    for image in gt["images"]:
        image["video_id"] = image["id"] % 2
    results = {"weak": evaluate(gt, detections[::4]), "full": evaluate(gt, detections)}
    for shown in results, results["full"]:
        assert "There are no intervals: it takes 6 videos with objects, and there are 2" in written(shown).text
    assert "There are no intervals" not in written(results, group_by="id").text


def test_calibration_is_measured_from_the_threshold_up(written):
    result = evaluate(*TASKS["bbox"])
    assert (
        f"(D-ECE) is {analysis.calibration(result, min_score=0.7).stats['D-ECE']:.3f}"
        in written(result, score=0.7).text
    )


def test_photographs_are_upright_in_8_bits_and_share_their_room(tmp_path, written, monkeypatch):
    gt = dataset([truth(1, image=at) for at in range(1, 5)], num_images=4)
    for image, size in zip(gt["images"], [(20, 40), (40, 20), (64, 64), (600, 600)], strict=True):
        image.update(zip(("width", "height", "file_name"), (*size, f"{image['id']}.png"), strict=True))
    turned = Image.Exif()
    turned[0x0112] = 6
    for name in ("1.png", "2.png"):
        Image.new("RGB", (40, 20)).save(tmp_path / name, exif=turned)
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64) * 16).save(tmp_path / "3.png")
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (600, 600, 3), np.uint8)).save(tmp_path / "4.png")
    monkeypatch.setattr(_gallery, "_BYTES_FOR_PHOTOS", 30_000)
    images = written(evaluate(gt, []), images=tmp_path).data["images"]
    upright, as_labelled, deep, large = map(photo_of, images)
    assert (upright.size, as_labelled.size) == ((20, 40), (40, 20))
    assert np.mean(deep) == pytest.approx(127, abs=2)
    assert 64 < large.width < 600
    assert sum(len(image["photo"]) for image in images) < 30_000 * 4 / 3 + 200


def test_the_command_names_models_by_what_tells_their_files_apart(tmp_path, capsys):
    detections, stray = example()[1], detection(77)
    for run, own in (("old", [*detections[::4], stray]), ("new", detections)):
        (tmp_path / run).mkdir()
        (tmp_path / run / "boxes.json").write_text(json.dumps(own))
    files, path = (
        [str(TASKS["bbox"][0]), *(str(tmp_path / run / "boxes.json") for run in ("old", "new"))],
        tmp_path / "r",
    )
    assert main(["report", *files, "-o", str(path), "--resamples", "40"]) == 0
    assert capsys.readouterr().out.startswith(f"Wrote {path} (")
    assert "new/boxes is better than old/boxes." in Page(path).text
    assert re.search(r"warning old/boxes: .*\b77\b", Page(path).text)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--images", "absent"], "absent is not a folder"),
        (["--model-names", "a,b"], "needs 1 different names"),
        (["-o", str(TASKS["bbox"][1])], "is one of the inputs"),
    ],
)
def test_the_command_refuses(flags, message, capsys):
    assert main(["report", "absent.json", str(TASKS["bbox"][1]), *flags]) == 2
    assert message in capsys.readouterr().err


def test_a_missing_template_engine_names_the_extra(written, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"\[report\] extra"):
        written(evaluate(*TASKS["bbox"]))
