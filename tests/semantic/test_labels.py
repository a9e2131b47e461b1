"""What 255 means, black and white masks, grey levels and palettes."""

import itertools

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, semantic

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

TRUTH, FOUND = np.array([[0, 0, 0, 1, 1, 1, 1]]), np.array([[0, 0, 1, 1, 1, 1, 0]])
KINDS = {"one bit": lambda mask: mask > 0, "0 and 1": np.uint8, "0 and 255": lambda mask: np.uint8(255 * mask)}


def saved(folder, **sides):
    for side, images in sides.items():
        (folder / side).mkdir()
        for number, image in enumerate(images):
            (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(folder / side / f"{number}.png")
    return [folder / side for side in sides]


@pytest.mark.parametrize(("gt_kind", "pred_kind"), list(itertools.product(KINDS, repeat=2)))
def test_black_and_white_masks_of_any_kind_get_the_two_class_score(gt_kind, pred_kind, tmp_path):
    gt, pred = ([KINDS[kind](mask), KINDS[kind](0 * mask)] for kind, mask in [(gt_kind, TRUTH), (pred_kind, FOUND)])
    inputs = [(gt, pred), saved(tmp_path, gt=gt, pred=pred)]
    for sides, classes, ignore_index in itertools.product(inputs, [None, 2], ["auto", None, -100]):
        result = semantic.evaluate(*sides, classes, ignore_index=ignore_index)
        assert result.confusion_matrix.tolist() == [[9, 1], [1, 3]]


def test_an_all_black_model_misses_all_that_is_white():
    result = semantic.evaluate([[0, 0, 255, 255]], [[0, 0, 0, 0]])
    assert (result.stats["mIoU"], result.settings["ignore_index"]) == (0.25, None)


@pytest.mark.parametrize("ignore_index", ["auto", 255])
def test_white_predictions_against_two_classes_and_void(ignore_index):
    result = semantic.evaluate([[0, 1, 1, 255]], [[0, 255, 0, 255]], ignore_index=ignore_index)
    assert result.confusion_matrix.tolist() == [[1, 0], [1, 1]]


def test_an_image_of_background_and_void_among_others_is_no_mask():
    evaluator = semantic.SemanticEval()
    evaluator.update([[0, 255]], [[0, 0]])
    evaluator.update([[2, 255]], [[2, 0]])
    assert evaluator.stats["mIoU"] == 1


@pytest.mark.parametrize("side", [0, 1])
def test_masks_of_two_kinds_on_one_side(side):
    sides = [[TRUTH, TRUTH], [FOUND, FOUND]]
    sides[side][1] = 255 * sides[side][1]
    with pytest.raises(InputError, match=r"some maps hold 1 and others 255.*--ignore-index none"):
        semantic.evaluate(*sides)
    assert semantic.evaluate(*sides, ignore_index=None).confusion_matrix.tolist() == [[4, 2], [2, 6]]


@pytest.mark.parametrize(
    ("gt", "pred", "options", "message"),
    [
        ([[0, 255, 300]], [[0, 0, 300]], {"classes": 459}, "255, which lies among its classes"),
        ([[0, 255, 300]], [[0, 0, 300]], {}, "255, which lies among its classes"),
        ([[0, 255]], [[0, 0]], {"classes": 255, "reduce_zero_label": True}, "255, which lies among its classes"),
        ([[0, 128, 255]], [[0, 128, 0]], {}, "255, which lies among its classes"),
        ([[0, 255]], [[0, 0]], {"classes": 1}, "Black and white masks have 2 classes"),
        ([[0, 255]], [[3, 250]], {}, "black and white, but the predictions hold 250"),
        ([[0, 1, 255]], [[0, 1, 1]], {"classes": 2, "ignore_index": None}, "label 255, but there are 2 classes"),
    ],
)
def test_an_unclear_255_is_refused(gt, pred, options, message):
    with pytest.raises(InputError, match=message):
        semantic.evaluate(gt, pred, **options)


def test_255_among_many_classes_is_what_the_user_chose():
    sides = [[0, 255, 300]], [[0, 0, 300]], 459
    assert semantic.evaluate(*sides, ignore_index=None).stats["aAcc"] == 2 / 3
    assert semantic.evaluate(*sides, ignore_index=255).stats["aAcc"] == 1
    assert semantic.evaluate([[0, 0, 300]], [[0, 255, 300]], 459).per_class[255]["IoU"] == 0


@pytest.mark.parametrize("classes", [None, 3])
@pytest.mark.parametrize("shift", [0, 1])
def test_the_ignored_class_stays_out_of_the_mean(classes, shift):
    gt, pred = np.array([[0] * 4 + [1] * 100 + [2] * 100]), [[1] * 4 + [0] + [1] * 99 + [2] * 100]
    result = semantic.evaluate(gt + shift, pred, classes, ignore_index=shift, reduce_zero_label=bool(shift))
    assert result.stats["mIoU"] == 0.995
    assert [row["IoU"] for row in result.per_class] == [None, 0.99, 1]


DISTANCE = np.hypot(*np.mgrid[-50:50, -50:50])
DISC = np.uint8(255 * (DISTANCE < 30))
NOISY = np.uint8(abs(DISC - np.arange(10_000).reshape(100, 100) % 9 * (abs(DISTANCE - 30) < 4)))
SMOOTH = np.uint8(np.clip((32 - DISTANCE) * 64, 0, 255))


@pytest.mark.parametrize(
    ("gt", "pred", "ignore_index"),
    [(NOISY, DISC, None), (NOISY, DISC, "auto"), (DISC, SMOOTH, None), (SMOOTH, NOISY, "auto"), (DISC > 0, NOISY, 255)],
)
def test_grey_levels_get_a_warning(gt, pred, ignore_index):
    with pytest.warns(HotcocoWarning, match="grey levels"):
        semantic.evaluate(gt, pred, ignore_index=ignore_index)


def test_many_classes_are_no_grey_levels():
    gt = np.arange(200).reshape(10, 20)
    assert semantic.evaluate(gt, gt).stats["mIoU"] == 1


BANDS = np.uint8([[0, 1, 2]])
COLOURS = np.uint8([[0, 0, 0], [200, 0, 0], [0, 200, 0]])


def with_palette(indices, colours):
    image = Image.fromarray(indices)
    image.putpalette(colours.tobytes())
    return image


USUAL, REVERSED = with_palette(BANDS, COLOURS), with_palette(2 - BANDS, COLOURS[::-1])


@pytest.mark.parametrize(
    ("gt", "pred"),
    [
        ([USUAL], [REVERSED]),
        ([USUAL, REVERSED], [USUAL, REVERSED]),
        ([BANDS * 3], [with_palette(BANDS, BANDS.T.repeat(3, 1) * 3)]),
    ],
    ids=["between the sides", "between images", "greys in a palette"],
)
def test_palettes_in_two_orders_get_a_warning(gt, pred, tmp_path):
    with pytest.warns(HotcocoWarning, match=r"the colour .* in .*0\.png, but .* one palette"):
        semantic.evaluate(*saved(tmp_path, gt=gt, pred=pred))


def test_grey_levels_that_an_optimizer_put_into_a_palette_get_a_warning(tmp_path):
    optimized = with_palette(BANDS, np.uint8([[0] * 3, [1] * 3, [255] * 3]))
    with pytest.warns(HotcocoWarning, match=r"the grey level 255 in .*0\.png is the label 2"):
        semantic.evaluate(*saved(tmp_path, gt=[optimized], pred=[BANDS.clip(max=1)]))


def test_a_palette_of_black_and_white_is_no_mistake(tmp_path):
    binary = with_palette(BANDS.clip(max=1), np.uint8([[0] * 3, [255] * 3]))
    assert semantic.evaluate(*saved(tmp_path, gt=[binary], pred=[BANDS.clip(max=1)])).stats["mIoU"] == 1


def test_other_colours_for_the_same_indices_are_no_mistake(tmp_path):
    assert semantic.evaluate(*saved(tmp_path, gt=[USUAL], pred=[with_palette(BANDS, COLOURS + 9)])).stats["mIoU"] == 1


@pytest.mark.parametrize("shades", [[0, 38], [0, 75, 38], [0, 100, 200]])
def test_shades_of_grey_against_indices_get_a_warning(shades):
    indices = np.repeat(np.arange(len(shades)), 5)[None]
    for sides in itertools.permutations([indices, np.array(shades)[indices]]):
        with pytest.warns(HotcocoWarning, match="grey level"):
            assert semantic.evaluate(*sides).stats["aAcc"] == 1 / len(shades)
