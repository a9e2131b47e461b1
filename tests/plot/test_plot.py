"""The plots draw the result's numbers, and stay legible whatever the classes are called and however many they are."""

import re
import sys
import tracemalloc

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from hotcoco import HotcocoWarning, StreamingEval, analysis, evaluate, plot
from tests.support.detections import HERE, TASKS, THERE, dataset, detection, example, truth
from tests.support.programs import output
from tests.support.sources import PACKAGE

PLOTS = [plot.precision_recall, plot.f1_by_score, plot.ap_by_class, plot.confusion_matrix]


@pytest.fixture(scope="module")
def result():
    return evaluate(*TASKS["bbox"])


def axes():
    return Figure(layout="constrained", dpi=40).subplots()


def named(names):
    """One object of each class in an image of its own, and a detection on each."""
    ids = range(1, len(names) + 1)
    gt = dataset([truth(each, image=each) for each in ids], names, len(names))
    return evaluate(gt, [detection(each if each != 700 else 5, image=each) for each in ids])


def labels(ax):
    return ax.get_legend().get_texts() if ax.get_legend() else ax.get_yticklabels()


def names_on(ax):
    return [text.get_text().partition(" (")[0] for text in labels(ax)]


@pytest.mark.parametrize("draw", PLOTS)
def test_a_plot_draws_on_the_given_axes_or_on_new_ones(draw, result):
    pyplot.switch_backend("agg")
    ax = axes()
    assert draw(result, ax=ax) is ax
    assert ax.has_data()
    assert not pyplot.get_fignums()
    assert draw(result).figure is pyplot.gcf()
    pyplot.close("all")


def test_the_curves_average_to_the_scores(result):
    *classes, mean = plot.precision_recall(result, axes(), iou=0.75).lines
    assert [line.get_ydata().mean() for line in classes] == pytest.approx([row["AP75"] for row in result.per_class])
    assert mean.get_ydata().mean() == pytest.approx(result.stats["AP75"])


def test_a_class_peaks_at_its_best_f1(result):
    row = result.per_class[2]
    curve, peak = plot.f1_by_score(result, axes(), category_ids=[row["id"]]).lines
    assert peak.get_xydata().tolist() == [[row["score_threshold"], row["F1"]]]
    assert (curve.get_ydata().max(), curve.get_ydata()[-1]) == (row["F1"], 0)
    with pytest.raises(ValueError, match="category 2 was not scored"):
        plot.f1_by_score(result, axes(), category_ids=[2])


def test_the_bars_are_the_classes_from_best_to_worst(result):
    ax = plot.ap_by_class(result, axes())
    drawn = [(bar.get_width(), text.get_text()) for bar, text in zip(ax.patches, labels(ax), strict=True)]
    assert drawn == sorted(((row["AP"], f"{row['name']} ({row['num_gt']})") for row in result.per_class), reverse=True)


def test_the_matrix_shows_the_counts(result):
    ax, shown = plot.confusion_matrix(result, axes(), score=0.2, iou=0.7), np.zeros((4, 4), int)
    for text in ax.texts:
        shown[text.get_position()[::-1]] = int(text.get_text())
    assert shown.tolist() == result.confusion_matrix(0.2, 0.7).tolist()


@pytest.mark.parametrize("draw", PLOTS)
@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_long_ones_keep_both_ends(draw):
    ax = draw(named([r"$\frac{ and $", "_private", f"start{'-' * 300}end", "two\nlines"]), axes())
    ax.figure.draw_without_rendering()
    expected = [r"$\frac{ and $", "_private", f"start{'-' * 11}…{'-' * 12}end", "two lines"]
    assert names_on(ax)[:4] == expected


@pytest.mark.parametrize("draw", PLOTS)
@pytest.mark.filterwarnings("error")
def test_labels_do_not_overlap_with_1200_classes(draw):
    ax = draw(named([f"class {number}" for number in range(1, 1201)]), axes())
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in labels(ax)]
    assert len(boxes) > 1
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    if draw is plot.confusion_matrix:
        assert names_on(ax)[:2] == ["class 5", "class 700"]


@pytest.mark.parametrize("draw", PLOTS)
@pytest.mark.parametrize("truths", [[], [truth(1)]], ids=["no objects", "no detections"])
@pytest.mark.filterwarnings("error")
def test_there_may_be_nothing_to_draw(draw, truths):
    ax = draw(evaluate(dataset(truths), [], protocol="voc"), axes())
    says_so = "No ground truth to score" in [text.get_text() for text in ax.texts]
    assert says_so == (not truths and draw is not plot.confusion_matrix)


def test_the_legend_has_each_class_with_its_objects_and_its_ap(result):
    texts = [text.get_text() for text in labels(plot.precision_recall(result, axes()))]
    classes = [f"{row['name']} ({row['num_gt']} objects): AP {row['AP50']:.3f}" for row in result.per_class]
    assert texts == [*classes, f"mean of 3 classes: AP {result.stats['AP50']:.3f}"]


def test_several_models_share_an_axis(result):
    masks = evaluate(*TASKS["segm"], "segm")
    models = {"_boxes": result, "$masks$": masks}
    ax = plot.precision_recall(models, axes(), iou=0.75, category_ids=iter([1, 3, 18]))
    assert [line.get_ydata().mean() for line in ax.lines] == pytest.approx([result.stats["AP75"], masks.stats["AP75"]])
    assert names_on(ax) == [f"{name}: AP {each.stats['AP75']:.3f}" for name, each in models.items()]
    peaks = plot.f1_by_score(models, axes()).lines[1::2]
    assert [tuple(peak.get_xydata()[0]) for peak in peaks] == [result.curves().best, masks.curves().best]
    bars = plot.ap_by_class(models, axes()).containers[1]
    assert sorted(bar.get_width() for bar in bars) == sorted(row["AP"] for row in masks.per_class)


def test_the_matrix_of_thousands_of_classes_takes_little_memory():
    places = [{"category": at + 1, "image": at + 1} for at in range(3000)]
    gt = dataset([truth(**each) for each in places], names=list(map(str, range(3000))), num_images=3000)
    result, ax = evaluate(gt, [detection(**each) for each in places]), axes()
    tracemalloc.start()
    plot.confusion_matrix(result, ax)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and sum(int(text.get_text()) for text in ax.texts) == 3000


def test_the_matrix_has_no_blank_rows():
    ax = plot.confusion_matrix(evaluate(dataset([truth(1), truth(1, THERE)]), [detection(3)]), axes())
    assert [text.get_text() for text in ax.get_yticklabels()] == ["cat (2)"]
    assert [text.get_text() for text in ax.get_xticklabels()] == ["cat", "owl", "(background)"]
    assert [(text.get_position(), text.get_text()) for text in ax.texts] == [((1, 0), "1"), ((2, 0), "1")]


@pytest.mark.parametrize("iou_type", TASKS)
def test_an_image_shows_its_outcomes(iou_type):
    result = evaluate(*TASKS[iou_type], iou_type)
    (worst,) = result.worst_images(1, score=0.3)
    ax = plot.image(result, worst["image_id"], axes(), score=0.3)
    found = worst["num_gt"] - worst["misses"]
    counts = [f"true positives: {found}", f"missed: {worst['misses']}", f"false positives: {worst['false_positives']}"]
    assert names_on(ax)[-3:] == counts
    assert len(ax.texts) == worst["num_gt"] + worst["false_positives"]
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 320), (240, 0))


def test_an_image_is_drawn_on_its_photograph_and_on_no_file_outside_the_folder(tmp_path):
    gt = dataset([truth(1, THERE)])
    gt["images"][0]["file_name"], gt["images"][1]["file_name"] = "photos/1.png", "../2.png"
    gt["images"][2]["file_name"] = "loop/../link.png"
    (tmp_path / "set" / "photos").mkdir(parents=True)
    for path in ("set/photos/1.png", "2.png"):
        pyplot.imsave(tmp_path / path, np.full((64, 64, 3), 7, np.uint8))
    result = evaluate(gt, [detection(1)])
    ax = plot.image(result, 1, axes(), images=tmp_path / "set")
    assert ax.images[0].get_array()[0, 0].tolist() == [7, 7, 7]
    outlines = [line.get_xydata() for line in ax.lines if len(line.get_xydata())]
    assert [[*each.min(axis=0), *np.ptp(each, axis=0)] for each in outlines] == [THERE, HERE]
    (tmp_path / "set" / "loop").symlink_to("loop")
    (tmp_path / "set" / "link.png").symlink_to(tmp_path / "2.png")
    for image_id in 2, 3:
        with pytest.warns(HotcocoWarning, match="blank frame"):
            assert not plot.image(result, image_id, axes(), images=tmp_path / "set").images


def test_the_errors_and_the_calibration_are_those_of_the_analyses(result):
    errors, ax = analysis.errors(result), plot.errors(result, axes())
    assert [bar.get_width() for bar in ax.patches] == [errors.stats[text.get_text()] for text in ax.get_yticklabels()]
    assert [text.get_text()[6:] for text in ax.texts] == [f"({count})" for count in errors.counts.values()]
    bins, ax = analysis.calibration(result, bins=4).bins, plot.calibration({"a": result, "b": result}, axes(), bins=4)
    assert ax.lines[1].get_xydata().tolist() == [[row["score"], row["precision"]] for row in bins if row["count"]]


def test_a_comparison_shows_each_difference_in_its_interval(result):
    gt, detections = example()
    worse = evaluate(gt, detections[::2])
    found, ax = analysis.compare(worse, result, resamples=50), plot.comparison(worse, result, axes(), resamples=50)
    assert labels(ax)[0].get_text() == "AP"
    assert ax.lines[0].get_xdata().tolist() == [found.stats["difference"]]
    assert ax.collections[0].get_segments()[0][:, 0].tolist() == [found.stats["low"], found.stats["high"]]


@pytest.mark.parametrize("part", ["plot", "report"])
def test_only_public_numbers_are_drawn(part):
    """Neither a private attribute of a result, nor the modules that compute behind it."""
    private = r"(?<!hotcoco)(?<!\.io)(?<!\.plot)(?<!\.report)\._[a-z]\w*"
    private += r"|hotcoco\._(core|geometry|protocols|kernels)"
    private += r"|hotcoco\.(result|analysis) import .*\b_\w+"
    sources = [path.read_text(encoding="utf-8") for path in (PACKAGE / part).glob("*.py")]
    assert [found[0] for text in sources for found in re.finditer(private, text)] == []
    assert re.search(private, "result._data") and re.search(private, "from hotcoco.result import Result, _classes")


def test_saving_a_streamed_result_leaves_out_the_matrix_and_says_why(tmp_path):
    stream = StreamingEval(gt=dataset([truth(1)]))
    stream.update([{"boxes": [HERE], "scores": [0.9], "labels": [1]}], [{"image_id": 1}])
    with pytest.warns(HotcocoWarning, match="confusion matrix is left out.*streaming"):
        paths = plot.save_all(stream.compute(), tmp_path)
    assert sorted(paths) == sorted(tmp_path.iterdir())
    assert [path.name for path in paths] == ["precision_recall.png", "f1_by_score.png", "ap_by_class.png"]


@pytest.mark.parametrize("draw", PLOTS)
def test_a_missing_matplotlib_names_the_extra(draw, result, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"\[plot\] extra.*pip install"):
        draw(result)


def test_the_module_loads_on_first_use_and_without_matplotlib(tmp_path):
    program = "import sys, hotcoco; print('hotcoco.plot' in sys.modules, hotcoco.plot.__name__, hasattr(hotcoco, 'x'))"
    assert output("-c", f"import sys; sys.modules['matplotlib'] = None; {program}", cwd=tmp_path).split() == [
        "False",
        "hotcoco.plot",
        "False",
    ]
