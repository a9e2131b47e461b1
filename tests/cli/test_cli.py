"""The `hotcoco` command: its flags, its exit statuses, and its manners in pipes and on terminals."""

import contextlib
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hotcoco
from hotcoco import evaluate
from hotcoco._utils.parallel import thread_count
from hotcoco._utils.tables import text_table
from hotcoco.cli import dispatch, main
from tests.support.detections import EXAMPLES, TASKS, dataset, detection, example, truth
from tests.support.programs import HOME, output, python

EVAL = "eval instances.json boxes.json"
PANOPTIC = "panoptic panoptic/gt.json panoptic/pred.json"
TRACK = "track tracking/gt/crossing/gt/gt.txt tracking/tracker/crossing.txt"
COMMANDS = [name for group in dispatch.COMMANDS.values() for name in group]
HUGE_MASK = {"size": [10**400, 1], "counts": "0"}
ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\r\u202e"
needs_a_full_disk = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals and terminals")


@pytest.fixture(autouse=True)
def among_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(EXAMPLES, tmp_path / "examples"))


@pytest.fixture
def run(capsys):
    """Gives the exit status, the standard output, and the lines of standard error."""

    def run(command, *more):
        try:
            status = main([*command.split(), *more])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        return status, out, err.splitlines()

    return run


def start(command, **streams):
    environment = os.environ | {"PYTHONPATH": str(HOME), "PYTHONUNBUFFERED": ""}
    return subprocess.Popen([sys.executable, "-m", "hotcoco", *command.split()], env=environment, **streams)


def save(name, document):
    Path(name).write_text(json.dumps(document))


@pytest.mark.parametrize("iou_type", TASKS)
def test_it_prints_the_table_or_the_json(run, iou_type):
    result, files = evaluate(*TASKS[iou_type], iou_type), list(map(str, TASKS[iou_type]))
    assert run(f"eval --iou-type {iou_type}", *files) == (0, f"{result}\n", [])
    status, out, err = run(f"eval --iou-type {iou_type} --json --per-class", *files)
    assert (status, json.loads(out), err) == (0, result.to_dict(), [])


@pytest.mark.parametrize(
    ("iou_type", "published"),
    [
        ("bbox", "505 697 573 586 519 501 387 594 595 640 566 564"),
        ("segm", "320 562 299 387 310 327 268 415 417 469 377 381"),
    ],
)
def test_it_prints_the_published_tables(run, real_data, iou_type, published):
    files = (f"{real_data}/coco/instances_val2014_{name}.json" for name in ("100", f"fake{iou_type}100_results"))
    _, out, _ = run(f"eval --iou-type {iou_type}", *files)
    assert [line.partition("= 0.")[2] for line in out.splitlines()] == published.split()


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--max-dets 1 2,3", {"max_dets": [1, 2, 3]}),
        ("--iou-thrs 0.3 --iou-thrs 0.6", {"iou_thrs": [0.3, 0.6]}),
        ("--image-ids 2,4", {"image_ids": [2, 4]}),
        ("--category-ids 18", {"category_ids": [18]}),
        ("--class-agnostic", {"class_agnostic": True}),
        ("--protocol voc", {"protocol": "voc"}),
        ("--area-ranges a=0:9e2,b=900,inf", {"area_ranges": {"a": (0, 900), "b": (900, float("inf"))}}),
        ("--category-map 1=3 3=1 18=null", {"category_map": {1: 3, 3: 1, 18: None}}),
        ("--category-map " + "1," * 19, {"category_map": [1] * 19}),
        ("--category-map map.json", {"category_map": {1: 1, 3: 1, 18: 3}}),
        ("--iou-type keypoints --sigmas" + " 0.01" * 17, {"iou_type": "keypoints", "sigmas": [0.01] * 17}),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_each_option_has_a_flag(run, flags, options):
    save("map.json", {1: 1, 3: 1, 18: 3})
    files = TASKS[options.get("iou_type", "bbox")]
    status, out, _ = run("eval --json", *map(str, files), *flags.split())
    document = {key: value for key, value in json.loads(out).items() if key != "warnings"}
    assert (status, document) == (0, evaluate(*files, **options).to_dict())


@pytest.mark.parametrize(
    "command",
    [
        "--max-dets 1 2 --category-map map.json instances.json boxes.json",
        "--category-map map.json --max-dets 1 2 instances.json --iou-type bbox boxes.json",
        "instances.json --max-dets 1,2 boxes.json --category-map map.json",
    ],
)
def test_flags_may_come_before_the_files(run, command):
    save("map.json", {1: 1, 3: None, 18: 18})
    expected = evaluate(*example(), max_dets=[1, 2], category_map={1: 1, 3: None, 18: 18})
    assert run(f"eval {command}") == (0, f"{expected}\n", [])


def test_the_table_of_classes_lines_up(run):
    save("instances.json", dataset([truth(1)], ["猫", "two\nlines"]))
    save("boxes.json", [detection(1)])
    assert run(f"{EVAL} --per-class")[1].splitlines()[-3:] == [
        "name       id  num_gt     AP   AP50   AP75     AR     F1  score_threshold  precision  recall",
        "猫          1       1  1.000  1.000  1.000  1.000  1.000            0.900      1.000   1.000",
        "two lines   2       0      -      -      -      -      -                -          -       -",
    ]


def test_a_name_that_the_output_cannot_encode_is_escaped():
    save("instances.json", dataset([truth(1)], ["café"]))
    save("boxes.json", [])
    printed = output("-m", "hotcoco", *EVAL.split(), "--per-class", cwd=".", variables={"PYTHONIOENCODING": "ascii"})
    assert "caf\\xe9" in printed


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("boxes.json", None, "No such file or directory"),
        ("boxes.json", "", "the file is empty"),
        ("boxes.json", '[{"image_id": 1, "bb', "truncated"),
        ("boxes.json", '[{"image_id": 1},]', "not valid JSON"),
        ("boxes.json", "// boxes\n[]", "at '// boxes"),
        ("boxes.json", dataset([]), "are the two files swapped?"),
        ("boxes.json", [detection(1, image=99)], "image_id 99, which the ground truth lacks"),
        ("boxes.json", [detection(1, score="high\nor low")], "score: 'high\\nor low' is not a number"),
        ("boxes.json", [None], "annotation 1 is a NoneType"),
        ("boxes.json", [{"image_id": 1, "category_id": 1, "segmentation": HUGE_MASK}], "too large"),
        ("instances.json", [detection(1)], "are the two files swapped?"),
        ("instances.json", {"images": []}, "has no 'annotations'"),
        ("instances.json", dataset([]) | {"images": None}, "'images' must be a list of objects"),
        ("instances.json", dataset([truth(1, id=[])]), "'annotations' must be a list of objects"),
        ("instances.json", dataset([]) | {"categories": [{"id": [1]}]}, "'categories' must be a list of objects"),
        ("instances.json", dataset([truth(1) | {"bbox": [1, 2, 3]}], num_images=8), "a box is four numbers"),
    ],
)
def test_bad_input_gets_one_line_with_the_file_and_the_cause(run, name, contents, cause):
    Path(name).unlink()
    if contents is not None:
        Path(name).write_text(contents if isinstance(contents, str) else json.dumps(contents))
    status, out, (line,) = run(f"{EVAL} --json")
    assert (status, out) == (2, "")
    assert name in line
    assert cause in line


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("", "required: COMMAND"),
        ("eval instances.json", "two files are required"),
        ("eval a.json --max-dets 1 b.json c.json", "unrecognized arguments: c.json"),
        ("eval - -", "only one of the files can come from standard input"),
        ("eval tracking boxes.json", "tracking: "),
        (f"{EVAL} --threads 0", "--threads: expected a whole number of at least 1"),
        (f"{EVAL} --max-dets many", "--max-dets cannot read 'many'"),
        (f"{EVAL} --image-ids [1]", "a flat list of numbers or strings"),
        (f"{EVAL} --area-ranges tiny", "NAME=LOW:HIGH"),
        (f"{EVAL} --fail-under 0.35", "expected NAME=FLOOR"),
        (f"{EVAL} --fail-under AP=nan", "expected NAME=FLOOR"),
        (f"{EVAL} --plots boxes.json", "boxes.json: "),
    ],
)
def test_a_bad_command_gets_one_line(run, command, cause):
    status, out, (line,) = run(command)
    assert (status, out) == (2, "")
    assert cause in line


def test_a_list_among_the_negative_categories_is_bad_input(run):
    gt = json.loads(Path("lvis.json").read_text())
    gt["images"][0]["neg_category_ids"] = [[1]]
    save("lvis.json", gt)
    status, _, (line,) = run("eval lvis.json boxes.json --protocol lvis")
    assert status == 2
    assert "neg_category_ids: [[1]] is not a list of category ids" in line


def test_a_warning_is_one_line_beside_the_json(run):
    save("boxes.json", [detection(0)])
    status, out, (line,) = run(f"{EVAL} --json")
    assert (status, json.loads(out)["stats"]["AP"]) == (0, 0)
    assert line.startswith("hotcoco: warning: boxes.json")
    assert "--category-map" in line


@pytest.mark.parametrize(
    ("command", "status", "complaints"),
    [
        (f"{EVAL} --fail-under AP=0.35,AP50=0.5", 0, []),
        (f"{EVAL} --fail-under AP=0.9 --fail-under AP50=0.1,AP75=1", 1, ["below its floor of 0.9", "floor of 1.0"]),
        (f"{EVAL} --fail-under AP=45", 2, ["not percentages: did you mean AP=0.45?"]),
        (f"{TRACK} --fail-under CLR_TP=45", 1, ["below its floor of 45"]),
        (f"{EVAL} --fail-under mAP=0.1,AP=0.9", 2, ["no score named 'mAP', only AP, AP50", "below"]),
        (f"{EVAL} --iou-thrs 0.6 --fail-under AP50=-5", 2, ["AP50 is undefined"]),
        (f"{PANOPTIC} --fail-under PQ=0.6,PQ_th=0.6", 1, ["PQ_th is 0.52"]),
        (f"{TRACK} --fail-under HOTA=0.1,MOTA=0.99", 1, ["MOTA is"]),
    ],
)
def test_fail_under_is_a_gate_that_still_prints_the_scores(run, command, status, complaints):
    found, out, err = run(f"{command} --json")
    ungated = run(f"{command.partition(' --fail-under')[0]} --json")[1]
    assert (found, json.loads(out)) == (status, json.loads(ungated))
    assert all(complaint in line for complaint, line in zip(complaints, err, strict=True))


def test_a_score_on_its_floor_passes_and_a_mota_of_minus_one_is_a_score(run):
    assert run(f"{EVAL} --fail-under AP={evaluate(*example()).stats['AP']}")[0] == 0
    Path("gt.txt").write_text("1,1,0,0,5,5\n")
    Path("tracks.txt").write_text("1,1,50,50,5,5\n")
    assert [run(f"track gt.txt tracks.txt --fail-under MOTA={floor}")[0] for floor in (-1, 0)] == [0, 1]


@pytest.mark.parametrize("command", [EVAL, f"{PANOPTIC} --pred-folder panoptic/pred", TRACK])
def test_a_dash_is_standard_input(run, command, monkeypatch):
    path = command.split()[2]
    _, expected, _ = run(f"{command} --json")
    with open(path) as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert run(f"{command.replace(path, '-')} --json") == (0, expected.replace('"crossing"', '"-"'), [])


def test_it_reads_gzip(run):
    Path("boxes.json.gz").write_bytes(gzip.compress(Path("boxes.json").read_bytes()))
    assert run(f"{EVAL}.gz") == run(EVAL)


def test_threads_holds_for_the_run_only(run, monkeypatch):
    seen = []
    monkeypatch.setenv("HOTCOCO_NUM_THREADS", "5")
    monkeypatch.setattr("hotcoco.cli.evaluate.run", lambda _: seen.append(thread_count()))
    run(f"{EVAL} --threads 3")
    run(EVAL)
    assert seen == [3, 5]


def test_version_and_help(run):
    assert run("--version") == (0, f"hotcoco {hotcoco.__version__}\n", [])
    for command in "", "eval", "panoptic", "track", "parity", "run":
        status, out, _ = run(f"{command} --help")
        assert status == 0
        assert f"examples:\n  hotcoco {command}" in out
        assert ("--threads" in out) == (command not in ("", "run"))


def test_plots_makes_the_folder_and_four_pictures(run):
    gt, _ = example()
    gt["categories"][0]["name"] = "\U0001f9ff\U0001f9fe\U0001f9fd"  # Emoji that matplotlib's font lacks.
    save("instances.json", gt)
    status, out, (warning,) = run(f"{EVAL} --plots new/plots --json")
    assert (status, json.loads(out)["stats"]) == (0, evaluate(gt, "boxes.json").stats)
    assert "font lacks some characters" in warning
    assert [path.read_bytes()[:4] for path in Path("new/plots").glob("*.png")] == [b"\x89PNG"] * 4


@pytest.mark.parametrize(
    ("command", "module", "extra"),
    [("eval absent absent --plots plots", "matplotlib", "plot"), ("panoptic absent absent", "kornia_rs", "panoptic")],
)
def test_a_missing_extra_is_named_before_any_file_is_read(run, monkeypatch, command, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    status, _, (line,) = run(command)
    assert status == 2
    assert f'pip install ".[{extra}]"' in line


def test_an_evaluation_imports_nothing_that_it_does_not_use():
    program = f"import sys, hotcoco.cli; hotcoco.cli.main({EVAL.split()}); print(*sys.modules)"
    unused = {"tqdm", "matplotlib", "PIL", "kornia_rs", "hotcoco.plot", "hotcoco.tracking", "hotcoco.panoptic"}
    assert not unused & set(output("-c", program, cwd=".").split())


def fail_with(monkeypatch, error):
    def faulty(*_, **__):
        raise error

    monkeypatch.setattr("hotcoco.cli.evaluate.evaluate", faulty)


@pytest.mark.parametrize("kind", [AssertionError, RuntimeError, ValueError, TypeError, KeyError, IndexError])
def test_a_bug_is_not_called_bad_input(run, monkeypatch, kind):
    fail_with(monkeypatch, kind("oops"))
    status, out, (line,) = run(EVAL)
    assert (status, out) == (70, "")
    assert all(words in line for words in (f"{kind.__name__}: oops", "a bug in hotcoco", "--traceback"))
    status, _, lines = run(f"{EVAL} --traceback")
    assert status == 70
    assert any("in faulty" in line for line in lines)


@pytest.mark.parametrize(
    "command", ["eval absent absent --traceback", "--traceback eval absent absent", "run --traceback"]
)
def test_bad_input_has_a_traceback_on_request(run, command):
    status, _, lines = run(command)
    assert status == 2
    assert "Traceback (most recent call last):" in lines
    assert lines[-1].startswith("hotcoco: ")


def test_an_error_whose_message_cannot_be_printed(run, monkeypatch):
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    fail_with(monkeypatch, hotcoco.InputError(Unprintable()))
    assert run(EVAL) == (2, "", ["hotcoco: the message of this InputError cannot be printed"])


@needs_a_full_disk
@pytest.mark.parametrize(
    ("command", "status"), [("eval absent absent", 2), (f"{EVAL} --category-map 1=1 3=3 18=77", 0)]
)
def test_the_status_holds_when_standard_error_is_full(command, status):
    with open("/dev/full", "wb") as full:
        assert start(command, stdout=subprocess.DEVNULL, stderr=full).wait() == status


@needs_a_full_disk
def test_a_full_standard_output_is_named():
    with open("/dev/full", "wb") as full:
        process = start(EVAL, stdout=full, stderr=subprocess.PIPE)
    assert (process.communicate()[1], process.returncode) == (b"hotcoco: standard output: No space left on device\n", 2)


@needs_a_full_disk
def test_plots_that_cannot_be_written_do_not_lose_the_scores(run):
    Path("plots").mkdir()
    Path("plots/precision_recall.png").symlink_to("/dev/full")
    status, out, err = run(f"{EVAL} --json --plots plots")
    assert (status, err) == (2, ["hotcoco: plots/precision_recall.png: No space left on device"])
    assert json.loads(out) == json.loads(run(f"{EVAL} --json")[1])


@posix_only
@pytest.mark.parametrize(
    "words",
    [
        ["eval", "instances.json", f"absent{ESCAPES}"],
        ["eval", "instances.json", f"absent{ESCAPES}", "--traceback"],
        ["eval", "instances.json", f"unknown{ESCAPES}"],
        [*EVAL.split(), "--per-class"],
        [*EVAL.split(), "--area-ranges", f"{ESCAPES}=0:9"],
        [*EVAL.split(), "--fail-under", f"{ESCAPES}=0"],
        [*EVAL.split(), f"--{ESCAPES}"],
    ],
)
def test_no_escape_reaches_the_terminal(run, words):
    save("instances.json", dataset([truth(1)], [ESCAPES]))
    save("boxes.json", [detection(1)])
    save(f"unknown{ESCAPES}", [detection(7)])
    _, out, err = run("", *words)
    printed = out.replace("\n", "") + "".join(err)
    assert "title" in printed
    assert printed.isprintable()


def test_wide_letters_and_accents_line_up_and_a_long_name_pads_no_other_row():
    rows = [["name", "AP"], ["猫", "1"], ["กิน", "2"], ["\u1100\u1162", "3"], ["x" * 500, "4"]]
    assert text_table(rows).splitlines() == [
        "name  AP",
        "猫     1",
        "กิน     2",
        "\u1100\u1162     3",
        "x" * 500 + "   4",
    ]


def test_the_help_lists_every_command_under_its_task(run):
    paragraphs = [paragraph.splitlines() for paragraph in run("--help")[1].split("\n\n")]
    listed = {lines[0]: [line.split()[0] for line in lines[1:]] for lines in paragraphs}
    assert all(listed[f"{task}:"] == names for task, names in dispatch.COMMANDS.items() if names)
    assert all("--traceback" in run(f"{name} --help")[1] for name in COMMANDS)


def test_a_command_imports_no_other_command():
    program = f"import sys, hotcoco.cli; hotcoco.cli.main({EVAL.split()}); print(*sys.modules)"
    assert not {f"hotcoco.cli.{name}" for name in COMMANDS} & set(output("-c", program, cwd=".").split())


@pytest.mark.parametrize("command", [f"{EVAL} --json", "--help"])
def test_a_closed_pipe_is_silent(command):
    reading, writing = os.pipe()
    os.close(reading)
    process = start(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (process.communicate()[1], process.returncode) == (b"", 141)


@posix_only
def test_ctrl_c_is_silent():
    os.mkfifo("pipe.json")
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A child would inherit an ignored one.
    process = start("eval pipe.json boxes.json", stderr=subprocess.PIPE)
    signal.signal(signal.SIGINT, handler)
    with open("pipe.json", "wb"):  # This waits until the command has opened it too.
        process.send_signal(signal.SIGINT)
    assert (process.communicate()[1], process.returncode) == (b"", 130)


def test_ctrl_c_while_numpy_loads_is_silent(tmp_path):
    (tmp_path / "numpy.py").write_text("raise KeyboardInterrupt")
    done = python("-m", "hotcoco", *EVAL.split(), cwd=tmp_path)
    assert (done.returncode, done.stderr) == (130, "")


def test_warnings_stay_out_of_the_json_when_standard_error_is_closed(run, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert json.loads(run(f"{EVAL} --json --category-map 1=1 3=3 18=77")[1])["stats"]["AP"] > 0


def test_an_area_range_named_twice(run):
    assert run(f"{EVAL} --area-ranges a=0:9 a=9:inf") == (
        2,
        "",
        ["hotcoco: --area-ranges has a name twice in 'a=0:9 a=9:inf'"],
    )


@posix_only
def test_a_bar_shows_on_a_terminal_only(run, monkeypatch):
    import fcntl
    import struct
    import termios

    monkeypatch.setattr("hotcoco._utils.progress.DELAY_SECONDS", 0)
    assert run(EVAL)[2] == []
    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    with open(terminal, "w") as stderr, contextlib.redirect_stderr(stderr), open(screen, "rb", buffering=0) as shown:
        evaluate(*example())
        print("library done", file=stderr, flush=True)
        assert shown.readline() == b"library done\r\n"
        run(EVAL)
        print(file=stderr, flush=True)
        assert b"Evaluating:" in shown.readline()


def test_yolo_s_conf_is_not_taken_for_a_threshold(run):
    status, out, (message,) = run(f"{EVAL} --conf 0.25")
    assert (status, out) == (2, "") and "use --score" in message
