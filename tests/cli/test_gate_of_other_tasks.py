"""The gate, `--baseline` and `--markdown` of the commands beside `eval`."""

import json
import shutil
from pathlib import Path

import pytest

from hotcoco.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"

# Each command with its model, with a perfect one, and with other ground truth; a score; and a class's score.
TASKS = {
    "semantic": ("semantic gt pred", "semantic gt gt", "semantic pred pred", "mIoU", "IoU/3"),
    "vos": ("vos gt pred", "vos gt gt", "vos pred pred", "F", "J&F/crossing_2"),
    "panoptic": (
        "panoptic gt.json pred.json",
        "panoptic gt.json gt.json",
        "panoptic other.json pred.json",
        "PQ",
        "RQ/person",
    ),
    "tracking/classes": (
        *(f"track {files} --by-class" for files in ("gt.txt tracks.txt", "gt.txt gt.txt", "other.txt gt.txt")),
        "HOTA",
        "IDF1/2",
    ),
}


@pytest.fixture
def run(capsys):
    def run(command):
        return main(command.split()), *capsys.readouterr()

    return run


@pytest.fixture(params=TASKS)
def task(request, tmp_path, monkeypatch, run):
    monkeypatch.chdir(shutil.copytree(EXAMPLES / request.param, tmp_path / "example"))
    if request.param == "panoptic":
        document = json.loads(Path("gt.json").read_text())
        Path("other.json").write_text(json.dumps(document | {"annotations": document["annotations"][:1]}))
        shutil.copytree("gt", "other")
    elif request.param == "tracking/classes":
        Path("other.txt").write_text(Path("gt.txt").read_text().partition("\n")[2])
    Path("perfect.json").write_text(run(f"{TASKS[request.param][1]} --json")[1])
    return TASKS[request.param]


def test_a_drop_of_a_score_or_of_a_class_fails(task, run):
    command, perfect, _, score, of_class = task
    for name in score, of_class, of_class.partition("/")[0] + "/*":
        flags = f"--baseline perfect.json --min-objects 1 --max-drop {name}="
        status, out, err = run(f"{command} {flags}0.05")
        assert status == 1 and " fell by " in err and "baseline" in out
        assert run(f"{command} {flags}0.9")[::2] == run(f"{perfect} {flags}0")[::2] == (0, "")


def test_a_floor_for_a_class(task, run):
    command, *_, of_class = task
    statuses = [run(f"{command} --min-objects 1 --fail-under {of_class}={floor}")[0] for floor in (0.3, 0.9)]
    assert statuses == [0, 1]
    assert run(f"{command} --min-objects 99 --fail-under {of_class}=0.3")[0] == 2


def test_the_json_has_the_changes_and_the_markdown_the_failures(task, run):
    command, _, _, score, _ = task
    document = json.loads(run(f"{command} --baseline perfect.json --json")[1])
    assert document["baseline"][score]["change"] == document["stats"][score] - 1
    status, out, _ = run(f"{command} --fail-under {score}=0.99 --markdown")
    assert status == 1 and out.startswith("### ") and f"- **Failed:** {score} is" in out and f"| {score} |" in out


def test_a_baseline_for_other_ground_truth_or_another_task_is_refused(task, run):
    command, _, other, _, _ = task
    status, out, err = run(f"{other} --baseline perfect.json")
    assert (status, out) == (2, "") and "different ground truth" in err
    shutil.copy(EXAMPLES / "instances.json", "."), shutil.copy(EXAMPLES / "boxes.json", ".")
    Path("detection.json").write_text(run("eval instances.json boxes.json --json")[1])
    for wrong in f"{command} --baseline detection.json", "eval instances.json boxes.json --baseline perfect.json":
        assert "is not a baseline" in run(wrong)[2]


def test_no_limit_guards_a_count_of_errors_and_per_class_is_no_name_for_by_class(run, monkeypatch):
    monkeypatch.chdir(EXAMPLES / "tracking")
    status, _, err = run("track gt tracker --fail-under IDSW=1")
    assert status == 2 and "IDSW counts errors" in err
    with pytest.raises(SystemExit):
        run("track gt tracker --per-class")
