"""The report as a reader uses it. `make test-browser` runs these."""

import csv
import itertools

import numpy as np
import pytest
from PIL import Image

from hotcoco import StreamingEval, analysis, evaluate, mask
from tests.support.detections import HERE, TASKS, THERE, dataset, detection, example, truth
from tests.support.reports import MARKUP, every_error

pytestmark = pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")


@pytest.fixture(scope="module")
def models():
    gt, detections = example()
    return {"full": evaluate(gt, detections), "weak": evaluate(gt, detections[::3])}


def texts(page, selector):
    return page.locator(f"{selector} >> visible=true").all_inner_texts()


def class_names(page):
    return texts(page, "#class-table tbody th")


def counts(page, within="#counts"):
    return [int(texts(page, f"{within} [data-count={key}]")[0]) for key in ("tp", "fp", "fn")]


def expected_counts(row):
    return [row[key] for key in ("tp", "fp", "fn")]


def test_the_classes_sort_and_filter(opened):
    gt, detections = example()
    gt["categories"].append({"id": 99, "name": "ant"})
    result = evaluate(gt, detections)
    page, rows = opened(result), result.per_class[:3]
    by_objects, by_ap = ([row["name"] for row in sorted(rows, key=lambda row: -row[key])] for key in ("num_gt", "AP"))
    assert class_names(page) == [*by_objects, "ant"]
    for order in (by_ap, by_ap[::-1]):
        page.locator("#class-table").get_by_role("button", name="AP").click()
        assert class_names(page) == [*order, "ant"]
    page.locator("#class-table").get_by_role("button", name="Class").click()
    assert class_names(page) == ["ant", "car", "dog", "person"]
    assert texts(page, "[aria-sort=ascending]") == ["Class"]
    page.fill("#class-filter", "O")
    assert class_names(page) == ["dog", "person"]
    page.check("#class-enough")
    assert class_names(page) == ["dog"]
    assert page.locator("#class-chart .thin").count() == 1


def test_the_slider_and_the_switch_move_the_counts(opened, models):
    page = opened(models)
    for name, result in models.items():
        page.get_by_role("radio", name=name).check()
        assert texts(page, ".about") == [f"{name} in brief"]
        assert counts(page) == expected_counts(analysis.operating_point(result).stats)
        for score in (0, 0.57, 0.8, 1):
            page.fill("#score", str(score))
            point = analysis.operating_point(result, score=score)
            assert counts(page) == expected_counts(point.stats)
            assert counts(page, "[data-index='2']") == expected_counts(point.per_class[2])
        page.click("#score-reset")
        assert texts(page, "#score-text") == [analysis.operating_point(result).short_score]


def test_the_gallery_filters_by_class_and_by_error(opened):
    page = opened(evaluate(*every_error()), score=0.4)
    assert texts(page, "#gallery h3") == ["Image 1", "Image 2"]
    assert len(texts(page, "#gallery .crop")) == 8
    page.select_option("#gallery-class", label="dog")
    assert texts(page, "#gallery .crop strong") == ["Wrong class", "Missed"]
    page.select_option("#gallery-type", label="Missed")
    assert texts(page, "#gallery h3") == ["Image 2"]
    page.select_option("#gallery-class", label="owl")
    assert texts(page, "#gallery-status") == ["No image here has such an error."]
    page.locator("#errors").get_by_role("link", name="Badly placed").click()
    assert texts(page, "#gallery .crop") == ["Badly placed\ncat\nscore 0.70, IoU 0.33"]


def test_a_crop_shows_its_part_of_the_photograph(opened, tmp_path):
    gt = dataset([truth(1, THERE), truth(1, image=2), truth(1, THERE, image=2)])
    gt["images"][0]["file_name"] = "1.png"
    photo = Image.new("RGB", (128, 128), "blue")  # Twice the size that its record states.
    photo.paste("red", (60, 60, 80, 80))
    photo.save(tmp_path / "1.png")
    page = opened(evaluate(gt, []), images=tmp_path)
    page.locator("#gallery .crop svg").screenshot(path=tmp_path / "crop.png")
    crop = np.array(Image.open(tmp_path / "crop.png").convert("RGB").resize((16, 16), Image.Resampling.NEAREST))
    assert [crop[at, at].argmax() for at in (1, 4, 8, 11, 14)] == [2, 0, 0, 0, 2]
    page.uncheck("#gallery-photos")
    assert texts(page, "#gallery h3") == ["Image 2", "1.png"]


def test_a_mask_is_outlined_along_its_pixels(opened):
    pixels = np.asfortranarray(np.random.default_rng(0).random((64, 64)) < 0.5, np.uint8)
    pixels[:, 10:13], pixels[:, 30:50] = 1, 0  # Long runs, across columns.
    gt = dataset([truth(1, segmentation=mask.encode(pixels))])
    outline = opened(evaluate(gt, [], "segm")).locator("#gallery .crop .outline")
    covered = (
        "(path) => [...Array(4096).keys()].map((at) => path.isPointInFill({x: at % 64 + 0.5, y: (at >> 6) + 0.5}))"
    )
    assert outline.evaluate(covered) == pixels.astype(bool).ravel().tolist()


def test_a_pose_has_its_limbs(opened):
    gt, _ = example("keypoints")
    gt["categories"][0]["skeleton"], gt["annotations"] = [[1, 2], [2, 3], [3, 99]], gt["annotations"][:1]
    points = gt["annotations"][0]["keypoints"]
    points[8] = 0  # The third is not labelled.
    outline = opened(evaluate(gt, [], "keypoints")).locator("#gallery .crop .outline").get_attribute("d")
    assert outline == f"M{points[0]:g} {points[1]:g}L{points[3]:g} {points[4]:g}"


def test_the_large_picture_names_the_classes(opened):
    page = opened(evaluate(*every_error()), score=0.4)
    assert page.locator("#gallery text").count() == 0
    page.locator("#gallery .scene > button").first.click()
    labels = page.locator("#viewer-picture text")
    assert sorted(labels.all_text_contents()) == [*["cat"] * 7, "dog", "owl", "owl"]
    frame = page.locator("#viewer-picture svg").bounding_box()
    for box in (label.bounding_box() for label in labels.all()):
        assert 12 < box["height"] < 24 and box["y"] > frame["y"] - 5


def test_names_do_not_cover_each_other_in_a_crowd(opened):
    row = [[100 + 3 * at, 100, 50, 200] for at in range(12)]
    gt = dataset([truth(1, box) for box in row])
    gt["images"][0] |= {"width": 640, "height": 480}
    page = opened(evaluate(gt, [*(detection(1, box) for box in row), detection(2, row[5], 0.5)]), score=0.4)
    page.locator("#gallery .scene > button").first.click()
    labels = page.locator("#viewer-picture text >> visible=true")
    assert 5 <= labels.count() < 13 and "dog" in labels.all_text_contents()
    boxes = labels.evaluate_all("(all) => all.map((each) => each.getBoundingClientRect().toJSON())")
    for a, b in itertools.combinations(boxes, 2):
        assert max(a["left"] - b["right"], b["left"] - a["right"], a["top"] - b["bottom"], b["top"] - a["bottom"]) > -1


def test_the_address_keeps_the_model_the_filter_and_the_image(opened):
    gt, detections = every_error()
    page = opened({"full": evaluate(gt, detections), "weak": evaluate(gt, detections[2:6])}, score=0.4)
    page.get_by_role("radio", name="weak").check()
    page.locator("#errors").get_by_role("link", name="Wrong class").click()
    page.select_option("#gallery-class", label="dog")
    page.locator("#gallery .crop").click()
    assert page.evaluate("location.hash") == "#images?model=1&class=2&error=Cls&image=1"
    page.reload()
    page.wait_for_selector("body[data-ready]")
    assert (texts(page, "#viewer h3"), texts(page, ".about")) == (["Image 1"], ["weak in brief"])
    page.keyboard.press("Escape")
    page.wait_for_function("location.hash === '#images?model=1&class=2&error=Cls'")
    assert texts(page, "#gallery .crop strong") == ["Wrong class"]
    page.evaluate("location.hash = '#<b>?model=9&class=<b>&error=x&image=77'")
    page.wait_for_function("document.getElementById('gallery-type').value === ''")
    assert (texts(page, "#gallery h3"), texts(page, "#viewer h3")) == (["Image 1", "Image 2"], [])
    assert page.get_by_role("radio", name="full").is_checked()


def test_the_changes_show_both_models_on_one_picture(opened):
    gt = dataset([truth(1), truth(2, THERE), truth(1, image=2), truth(2, image=3)], MARKUP)
    old = [detection(1), detection(3, [50, 0, 9, 9]), detection(1, image=2)]
    new = [detection(2, THERE), detection(3, [0, 50, 9, 9]), detection(1, image=2), detection(2, image=3)]
    page = opened({"old": evaluate(gt, old), MARKUP[0]: evaluate(gt, new), "none": evaluate(gt, [])})
    assert texts(page, "#changes .figure") == ["1", "2", "1", "1"]
    assert texts(page, "#changes-gallery h3") == ["Image 1", "Image 3"]
    kinds = ["Newly missed", "Newly found", "New false positive", "Fixed false positive"]
    assert texts(page, "#changes-gallery .scene:first-child .crop strong") == kinds
    whole = page.locator("#changes-gallery .scene > button").first
    assert [whole.locator(style).count() for style in (".of-best", ".of-rival")] == [2, 2]
    page.select_option("#changes-kind", label="Newly missed")
    assert texts(page, "#changes-gallery .crop span:not(.facts)") == [MARKUP[0]]
    whole.click()
    assert page.evaluate("location.hash") == "#changes?change=newly_missed&changed=1"
    assert sorted(page.locator("#viewer-picture text").all_text_contents()) == sorted([*MARKUP, MARKUP[2]])
    page.keyboard.press("Escape")
    page.select_option("#changes-rival", label="none")
    assert texts(page, "#changes .figure") == ["0", "3", "1", "0"]
    assert texts(page, "#changes-status") == ["No image here has such a change."]
    assert page.locator("img, #injected, [onerror], [onfocus]").count() == 0


def test_the_doubted_labels_can_be_searched_and_saved(opened, tmp_path):
    names = [*MARKUP, "=cmd|' /C calc'!A0", 'a,"b"\né', *(f"day/{at}.jpg" for at in range(25))]
    gt = dataset([truth(1, image=at + 1) for at in range(len(names))], ["@cat", "+dog"], len(names))
    for image, name in zip(gt["images"], names, strict=True):
        image["file_name"] = name
    result = evaluate(gt, [detection(2, image=image["id"]) for image in gt["images"]])
    page = opened(result)

    def saved():
        with page.expect_download() as download:
            page.get_by_role("button", name="Save as CSV").click()
        return download.value.path()

    assert texts(page, ".issues tbody th")[:4] == names[:4] and texts(page, ".issues [role=status]") == [
        "30 of 30 labels"
    ]
    analysis.label_issues(result).save(tmp_path / "issues.csv")
    assert saved().read_bytes() == (tmp_path / "issues.csv").read_bytes()
    page.get_by_placeholder("File name").fill("DAY/2")
    assert texts(page, ".issues tbody th") == [f"day/{at}.jpg" for at in (2, 20, 21, 22, 23, 24)]
    page.get_by_placeholder("File name").fill("=cmd")
    with open(saved(), encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert [row[key] for key in ("image_id", "file_name", "gt_name", "dt_name")] == [
        "4",
        f"'{names[3]}",
        "'@cat",
        "'+dog",
    ]
    assert page.locator("img, #injected, [onerror], [onfocus]").count() == 0


@pytest.mark.parametrize("width", [360, 1000, 1280])
def test_long_names_do_not_cut_off_the_comparison(opened, models, width):
    page = opened({f"runs/detr_resnet50_800px_epoch300_{name}": result for name, result in models.items()}, width=width)
    overflow = "(card) => [card, ...card.querySelectorAll('.model')].map((each) => each.scrollWidth - each.clientWidth)"
    assert page.locator("#scores .scrolls").evaluate(overflow) == [0, 0, 0]


def test_a_curve_names_its_class(opened):
    gt = dataset([truth(1), truth(2)])
    page = opened(evaluate(gt, [detection(1), detection(2, THERE, 0.95), detection(2)]))
    page.locator("#class-chart > svg").scroll_into_view_if_needed()
    line = page.locator("#class-chart .thin").nth(1).bounding_box()
    page.mouse.move(line["x"] + line["width"] / 2, line["y"] + line["height"] / 2)
    assert texts(page, "#class-chart .tip") == ["dog\nAP 0.500, 1 object. Precision 0.500 at recall 0.50."]


def test_it_works_by_keyboard(opened, models):
    page, reached = opened(models), []
    while "score" not in reached:
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id || document.activeElement.className"))
        assert len(reached) < 100
    assert {"gallery-class", "gallery-type", "crop"} <= set(reached)
    page.keyboard.press("End")
    assert counts(page)[:2] == [0, 0]
    page.locator("#gallery .crop").first.press("Enter")
    assert page.locator("#viewer [aria-pressed=true]").count() == 1
    page.keyboard.press("Escape")
    assert page.evaluate("[document.querySelector('dialog').open, document.activeElement.className]") == [False, "crop"]
    page.locator("#class-chart > svg").press("ArrowDown")
    assert texts(page, "#class-chart .tip strong") == ["person"]
    page.get_by_role("radio", name="full").press("ArrowRight")
    assert texts(page, ".about") == ["weak in brief"]


def test_names_with_markup_show_as_text(opened):
    gt, detections = every_error(MARKUP)
    for image, name in zip(gt["images"], MARKUP, strict=True):
        image["file_name"] = name
    page = opened(dict.fromkeys(MARKUP, evaluate(gt, detections)), title=MARKUP[0], score=0.4)
    assert sorted(class_names(page)) == sorted(MARKUP)
    assert texts(page, "#gallery h3") == MARKUP[:2]
    assert f"{MARKUP[0]} as {MARKUP[1]}" in texts(page, "#gallery .crop span")
    page.locator("#class-chart > svg").press("ArrowDown")
    assert texts(page, "#class-chart .tip strong") == MARKUP[:1]
    page.locator("#verdict [data-image]").first.click()
    assert [page.title(), *texts(page, "#viewer h3")] == [MARKUP[0]] * 2
    assert page.locator("img, #injected, [onerror], [onfocus]").count() == 0


@pytest.mark.parametrize("width", [320, 768])
def test_long_names_do_not_widen_a_small_screen(opened, width):
    gt, detections = every_error([letter * 200 for letter in "abc"])
    gt["images"][0]["file_name"] = "f" * 200
    page = opened({letter * 200: evaluate(gt, detections) for letter in "mn"}, width=width, title="t" * 200, score=0.4)
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_text_stands_out_in_both_schemes(opened, models, color_scheme):
    page = opened(models, color_scheme=color_scheme)

    def luminance(selector, name):
        colour = page.locator(selector).first.evaluate("(element, name) => getComputedStyle(element)[name]", name)
        shares = np.array(colour[4:-1].split(","), float) / 255
        return ((shares + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]

    grounds = [luminance(selector, "backgroundColor") for selector in ("body", ".card", ".tag")]
    assert (grounds[0] < 0.1) == (color_scheme == "dark")
    for ink in (luminance(selector, "color") for selector in ("h2", ".note", "#errors a")):
        assert min((max(ink, ground) + 0.05) / (min(ink, ground) + 0.05) for ground in grounds) >= 4.5  # WCAG's AA.


def streamed():
    stream = StreamingEval()
    stream.update([{"boxes": [HERE], "scores": [0.9], "labels": [1]}], [{"boxes": [HERE], "labels": [2]}])
    return stream.compute()


UNUSUAL = {
    "streamed": streamed,
    "empty": lambda: evaluate(dataset([], names=()), []),
    "no objects": lambda: evaluate(dataset([]), [detection(1)]),
    "no sizes": lambda: evaluate(dataset([truth(1, area=9)]) | {"images": [{"id": 1}]}, [detection(1, THERE)]),
    "logits": lambda: evaluate(dataset([truth(1)]), [detection(1, score=-3.5), detection(2, score=12)]),
    "not numbers": lambda: evaluate(
        dataset([truth(1)]), [detection(1, score=np.inf), detection(2, [np.nan] * 4, np.inf)]
    ),
    "poses": lambda: evaluate(*TASKS["keypoints"], "keypoints"),
}


@pytest.mark.parametrize("case", UNUSUAL)
def test_unusual_results_open_cleanly(opened, case):
    page = opened(UNUSUAL[case]())
    page.locator("#score").press("ArrowLeft")
    assert not {"NaN", "nan", "undefined", "null", "Infinity"} & set(page.inner_text("body").replace(".", " ").split())
