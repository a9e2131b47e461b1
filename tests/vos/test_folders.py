"""Folders of sequences, as users save them."""

import json
import shutil
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from hotcoco import HotcocoWarning, InputError, vos
from hotcoco.cli import main
from tests.support.sequences import palette_image, save_sequences

pytestmark = pytest.mark.filterwarnings("error")


def sliding(step, num_frames=12):
    frames = np.zeros((num_frames, 12, 40), np.uint8)
    for number, frame in enumerate(frames):
        frame[2:8, int(step * number) :][:, :9] = 1
    return frames


GT, PRED = {"bear": sliding(2), "cows": sliding(1)}, {"bear": sliding(2.5), "cows": sliding(1.2)}


def expected(names=GT):
    evaluator = vos.VOSEval()
    for name in names:
        evaluator.update(GT[name], PRED[name], sequence=name)
    return evaluator.to_dict()


def with_void(labels):
    labels = labels.copy()
    labels[-1] = 255
    return labels


SAVERS = {
    "palette": palette_image,
    "palette with void": lambda labels: palette_image(with_void(labels)),
    "grey": Image.fromarray,
    "grey with void": lambda labels: Image.fromarray(with_void(labels)),
    "white": lambda labels: Image.fromarray(labels * 255),
    "1 bit": lambda labels: Image.fromarray(labels > 0),
    "16 bits": lambda labels: Image.fromarray(labels.astype(np.uint16)),
    "RGB": lambda labels: Image.fromarray(labels * 255).convert("RGB"),
    "RGBA": lambda labels: Image.fromarray(np.dstack([labels * 255] * 4)),
    "LA": lambda labels: Image.fromarray(labels).convert("LA"),
}


@pytest.fixture
def gt(tmp_path):
    return save_sequences(tmp_path / "gt", GT)


@pytest.fixture
def pred(tmp_path):
    return save_sequences(tmp_path / "pred", PRED)


@pytest.mark.parametrize("kind", SAVERS)
def test_each_kind_of_png_on_either_side(kind, gt, pred, tmp_path):
    assert vos.evaluate(save_sequences(tmp_path / "a", GT, SAVERS[kind]), pred).to_dict() == expected()
    assert vos.evaluate(gt, save_sequences(tmp_path / "b", PRED, SAVERS[kind])).to_dict() == expected()


@pytest.mark.parametrize(
    ("to_image", "message"),
    [
        (lambda labels: palette_image(labels).convert("RGB"), "holds colours, not labels"),
        (lambda labels: Image.fromarray(np.dstack([0 * labels] * 3 + [255 * labels])), "in its alpha channel"),
        (lambda labels: Image.fromarray(with_void(labels * 200)), "apply a threshold"),
        (lambda labels: palette_image(labels[:, 1:]), "is 39x12 pixels, but .* is 40x12"),
    ],
)
def test_a_png_that_cannot_be_scored_is_named(to_image, message, gt, pred):
    to_image(PRED["cows"][3]).save(pred / "cows/00003.png")
    with pytest.raises(InputError, match=f"frame 00003 of 'cows': .*{message}"):
        vos.evaluate(gt, pred)


def test_a_broken_png_is_named(gt, pred):
    (pred / "cows/00003.png").write_bytes((pred / "cows/00003.png").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"frame 00003 of 'cows': .*cannot be read as a PNG"):
        vos.evaluate(gt, pred)


def test_a_renumbered_palette_gets_a_warning(gt, pred):
    save_sequences(pred, PRED, lambda labels: palette_image(labels).remap_palette([1, 0]))
    with pytest.warns(HotcocoWarning, match=r"the colour .* is the label \d in .*, but \d in .* one palette"):
        vos.evaluate(gt, pred)


def test_white_in_a_palette_is_void_and_said_to_be(gt, pred):
    save_sequences(pred, {"cows": PRED["cows"] * 255})
    with pytest.warns(HotcocoWarning, match="pred has only 0 and 255 in 'cows'"):
        assert vos.evaluate(gt, pred).per_class[1]["J"] == 0
    save_sequences(gt, {name: frames * 255 for name, frames in GT.items()})
    with pytest.warns(HotcocoWarning), pytest.raises(InputError, match="no object to score"):
        vos.evaluate(gt, pred)


def test_a_missing_frame_or_sequence_is_named(gt, pred):
    (pred / "cows/00004.png").unlink()
    with pytest.raises(InputError, match="no prediction for frame '00004' of the sequence 'cows'"):
        vos.evaluate(gt, pred)
    shutil.rmtree(pred / "cows")
    with pytest.raises(InputError, match="no prediction for the sequence 'cows', from frame 00000 on"):
        vos.evaluate(gt, pred)
    assert vos.evaluate(gt, pred, sequences=["bear"]).to_dict() == expected(["bear"])
    with pytest.raises(InputError, match="no PNG of the sequence 'dog'"):
        vos.evaluate(gt, pred, sequences=["dog"])


def test_the_ends_need_a_prediction_only_if_they_are_scored(gt, pred):
    (pred / "bear/00000.png").unlink()
    (pred / "bear/00011.png").unlink()
    assert vos.evaluate(gt, pred).to_dict() == expected()
    with pytest.raises(InputError, match=r"frame '00000' \(and 1 more\) of the sequence 'bear'"):
        vos.evaluate(gt, pred, skip_first_and_last=False)


def test_frames_go_by_their_numbers_however_padded(pred, tmp_path):
    assert vos.evaluate(save_sequences(tmp_path / "a", GT, name="{}.PNG"), pred).to_dict() == expected()
    shutil.copy(pred / "bear/00003.png", pred / "bear/3.png")
    with pytest.raises(InputError, match="are the same frame"):
        vos.evaluate(tmp_path / "a", pred)


def test_predictions_that_count_from_another_number_get_a_warning(gt, pred):
    for number in reversed(range(12)):
        (pred / f"bear/{number:05d}.png").rename(pred / f"bear/{number + 1:05d}.png")
    with pytest.warns(HotcocoWarning, match="count from the same number"):
        vos.evaluate(gt, pred)


def test_only_annotated_frames_are_scored(pred, gt):
    for number in range(1, 12, 2):
        (gt / f"bear/{number:05d}.png").unlink()
    evaluator = vos.VOSEval()
    evaluator.update(GT["bear"][::2], PRED["bear"][::2], sequence="bear")
    assert vos.evaluate(gt, pred).per_class[0] == evaluator.per_class[0]


def test_stray_files_change_nothing(gt, pred):
    for root in gt, pred:
        (root / "logs").mkdir()
        for name in "results.csv", ".DS_Store", "plot.png", "bear/._00001.png", "bear/Thumbs.db", "logs/run.txt":
            (root / name).write_text("x")
    (pred / "cows/overlay.png").write_text("x")
    assert vos.evaluate(gt, pred).to_dict() == expected()
    (gt / "bear/preview.png").write_text("x")
    with pytest.warns(HotcocoWarning, match=r"not named like the frames.*preview\.png"):
        assert vos.evaluate(gt, pred).to_dict() == expected()


@pytest.mark.parametrize(
    ("frames", "message"),
    [(None, "lack of ground truth"), (sliding(1, 2), "one or two frames"), (0 * sliding(1), "no true object")],
)
def test_a_sequence_that_is_left_out_gets_a_warning(frames, message, gt, pred):
    save_sequences(pred, {"dog": sliding(1)})
    if frames is not None:
        save_sequences(gt, {"dog": frames})
    with pytest.warns(HotcocoWarning, match=f"{message}.*'dog'"):
        assert vos.evaluate(gt, pred).stats == expected()["stats"]


def test_one_sequence_and_folders_of_the_wrong_kind(gt, pred, tmp_path):
    assert vos.evaluate(gt / "bear", pred / "bear").to_dict() == expected(["bear"])
    (tmp_path / "empty").mkdir()
    for wrong, message in ("pred/bear", "two of a kind"), ("empty", "no sequence"), ("gt/bear/00000.png", "is a file"):
        with pytest.raises(InputError, match=message):
            vos.evaluate(gt, tmp_path / wrong)


@pytest.mark.parametrize(
    ("folder", "line"),
    [("2017", "{0}\r\n"), ("480p", "/JPEGImages/480p/{0}/00000.jpg /Annotations/480p/{0}/00000.png \n")],
)
def test_the_root_of_davis_is_read_by_its_splits(folder, line, pred, tmp_path):
    root = tmp_path / "DAVIS"
    save_sequences(root / "Annotations/480p", GT)
    save_sequences(root / "Annotations/Full-Resolution", PRED)
    assert vos.evaluate(root, pred).to_dict() == vos.evaluate(root / "Annotations", pred).to_dict() == expected()
    with pytest.raises(InputError, match="A split needs"):
        vos.evaluate(root, pred, split="val")

    (root / "ImageSets" / folder).mkdir(parents=True)
    for split, name in ("train", "bear"), ("val", "cows"):
        (root / "ImageSets" / folder / f"{split}.txt").write_text(line.format(name) * 2)
    assert vos.evaluate(root, pred).to_dict() == expected(["cows"]) | {"split": "val"}
    assert str(vos.evaluate(root, pred, split="train")).splitlines()[1].startswith("train")
    with pytest.raises(InputError, match="one of train, val"):
        vos.evaluate(root, pred, split="test")


def test_the_command_passes_on_its_flags(gt, pred, tmp_path, capsys):
    (tmp_path / "some.txt").write_text("cows\n")
    flags = ["--sequences", str(tmp_path / "some.txt"), "--all-frames", "--void", "none", "--json"]
    assert main(["vos", str(gt), str(pred), *flags]) == 0
    result = vos.evaluate(gt, pred, sequences=["cows"], skip_first_and_last=False, void=None)
    assert json.loads(capsys.readouterr().out) == result.to_dict()
    assert result.per_class[0]["frames"] == 12


def test_memory_holds_a_frame_for_each_thread_and_not_the_video(tmp_path, monkeypatch):
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "2")
    frame = np.eye(500, dtype=np.uint8)
    root = save_sequences(tmp_path, {"long": [frame] * 60})
    vos.evaluate(root, root)  # Its imports do not count.
    tracemalloc.start()
    vos.evaluate(root, root)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 12 * frame.nbytes
