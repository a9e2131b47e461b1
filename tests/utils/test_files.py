"""A write is whole or does not happen, and never replaces a file that was read."""

import errno
import importlib
import json
import os
import shutil
import stat
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image

import hotcoco
from hotcoco import InputError, analysis, io, report
from hotcoco._utils import files
from hotcoco._utils.files import write_file, write_folder
from hotcoco._utils.inputs import current_inputs, tracks_inputs
from hotcoco.cli import main
from tests.support.programs import HOME, output, python

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and permissions")

OLD = {"data.yaml": b"old", "labels/val/a.txt": b"old", "notes.md": b"mine"}
NEW = {"data.yaml": b"new", "labels/val/a.txt": b"new", "labels/val/b.txt": b"new", "labels/train/c.txt": b"new"}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def examples():
    for name, copy in {"instances": "gt", "boxes": "dt"}.items():
        shutil.copy(HOME / f"examples/{name}.json", f"{copy}.json")


def contents(folder="."):
    paths = sorted(Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def with_little_room(program):
    """Run a program that can write no file of more than 1,000 bytes, as on a full disk."""
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    return python("-B", "-c", f"{limit}\n{program}", cwd=".")


@posix_only
def test_a_full_disk_leaves_every_old_file_whole(examples):
    outputs = ["out.json", "report.html", "dump.json", "plots/ap_by_class.png", "voc/000001.xml"]
    write_folder(".", dict.fromkeys(outputs, b"old"))
    before = contents()
    importlib.import_module("matplotlib.font_manager")  # It writes its cache while there is room.
    finished = with_little_room(
        """if True:
        import hotcoco
        from hotcoco.cli import main
        hotcoco.init_as()
        from faster_coco_eval import COCO
        from panopticapi.utils import save_json
        print(main(["convert", "gt.json", "out.json", "--overwrite"]))
        print(main(["convert", "gt.json", "new", "--to", "voc"]))
        print(main(["convert", "gt.json", "voc", "--to", "voc", "--overwrite"]))
        print(main(["eval", "gt.json", "dt.json", "--plots", "plots"]))
        print(main(["report", "gt.json", "dt.json", "--resamples", "40"]))
        for write in (lambda: COCO("gt.json").dump("dump.json"), lambda: save_json([0] * 999, "dump.json")):
            try:
                write()
            except OSError as error:
                print(error.filename)
        """
    )
    assert [word for word in finished.stdout.split() if word in ("2", "dump.json")] == ["2"] * 5 + ["dump.json"] * 2
    assert "hotcoco: out.json: File too large" in finished.stderr
    assert ".hotcoco" not in finished.stderr
    assert contents() == before
    assert not Path("new").exists()


@pytest.mark.parametrize("exists", [False, True])
def test_an_interrupt_at_any_step_leaves_the_folder_as_it_was(monkeypatch, exists):
    if exists:
        write_folder("set", OLD)
    before, steps_left = sorted(Path().rglob("*")), []

    def interrupting(function):
        def step(*args, **kwargs):
            function(*args, **kwargs)
            if steps_left and not steps_left.pop():
                raise KeyboardInterrupt

        return step

    monkeypatch.setattr(files, "_create", interrupting(files._create))
    monkeypatch.setattr(os, "rename", interrupting(os.rename))
    for steps in range(10 if exists else 4):
        steps_left[:] = [False, *[True] * steps]
        with pytest.raises(KeyboardInterrupt):
            write_folder("set", NEW)
        assert sorted(Path().rglob("*")) == before
        assert contents("set") == (OLD if exists else {})
    write_folder("set", NEW)
    assert contents("set") == (OLD if exists else {}) | NEW


def test_a_folder_whose_writer_was_killed_is_not_scored(examples):
    command = ["convert", "dt.json", "found", "--to", "yolo", "--gt", "gt.json", "--overwrite"]
    os.mkdir("found")
    program = f"""if True:
        import os, hotcoco.cli
        def rename(source, destination, rename=os.rename):
            rename(source, destination)
            if str(destination).endswith("3.txt"):
                os._exit(9)
        os.rename = rename
        hotcoco.cli.main({command})
    """
    assert python("-c", program, cwd=".").returncode == 9
    with pytest.raises(InputError, match="incomplete"):
        hotcoco.evaluate("gt.json", "found")
    assert main(command) == 0
    assert hotcoco.evaluate("gt.json", "found").stats["AP50"] == hotcoco.evaluate("gt.json", "dt.json").stats["AP50"]


@pytest.mark.parametrize("name", ["../up.txt", "labels", "data.yaml/a.txt"])
def test_nothing_is_written_if_a_name_cannot_be(name):
    write_folder("set", OLD)
    with pytest.raises(InputError, match="nothing is written"):
        write_folder("set", {"a.txt": b"new", name: b"new"})
    assert contents() == {f"set/{name}": text for name, text in OLD.items()}


@posix_only
def test_permissions_and_links_stay():
    umask = os.umask(0o027)
    try:
        write_file("file", b"old")
        write_folder("set", OLD)
    finally:
        os.umask(umask)
    assert [stat.S_IMODE(os.stat(path).st_mode) for path in ("file", "set", "set/data.yaml")] == [0o640, 0o750, 0o640]
    for path in ("file", "set/data.yaml"):
        os.chmod(path, 0o600)
    os.symlink("file", "link")
    os.symlink("set", "linked set")
    write_file("link", b"new")
    write_folder("linked set", NEW)
    assert [os.readlink(path) for path in ("link", "linked set")] == ["file", "set"]
    for path in ("file", "set/data.yaml"):
        assert (Path(path).read_bytes(), stat.S_IMODE(os.stat(path).st_mode)) == (b"new", 0o600)


def test_a_file_that_may_not_be_written_is_not_renamed_away(monkeypatch):
    write_file("file", b"old")
    monkeypatch.setattr(os, "access", lambda *_: False)  # Permissions do not bind root.
    with pytest.raises(PermissionError, match="file"):
        write_file("file", b"new")
    assert contents() == {"file": b"old"}


def test_a_file_that_another_program_has_open_is_replaced():
    write_file("file", b"the old contents")
    with open("file", "rb"):
        write_file("file", b"new")
    assert contents() == {"file": b"new"}


@pytest.mark.skipif(sys.platform != "win32", reason="only Windows refuses to move an open file")
def test_a_folder_with_an_open_file_stays_as_it_was():
    write_folder("set", OLD)
    with open("set/labels/val/a.txt", "rb"), pytest.raises(PermissionError, match=r"a\.txt"):
        write_folder("set", NEW)
    assert contents("set") == OLD


@posix_only
def test_a_file_that_is_a_mount_point_is_rewritten_or_put_back():
    write_file("file", b"old")
    program = f"""if True:
        import os
        from hotcoco._utils import files
        def busy(*_, **__):
            raise OSError({errno.EBUSY}, "busy")
        files._create = busy
        files.write_file("file", b"new")
        files.write_file("file", b"x" * 2000)
    """
    assert "File too large: 'file'" in with_little_room(program).stderr
    assert contents() == {"file": b"new"}


@posix_only
def test_pipes_and_devices_are_written_to(examples):
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_bytes()), daemon=True)
    reader.start()
    write_file("pipe", b"new", overwrite=False)
    reader.join(60)
    assert received == [b"new"]
    assert Path("pipe").is_fifo()


def test_standard_output_has_one_name_on_every_system(examples):
    command = ["-m", "hotcoco", "convert", "gt.json", "/dev/stdout", "--to", "coco"]
    printed = output(*command, cwd=".")
    assert len(json.loads(printed)["images"]) == 8
    Path("log").write_text("first\n")
    with open("log", "ab") as log:
        subprocess.run([sys.executable, *command], stdout=log, env=os.environ | {"PYTHONPATH": str(HOME)}, check=True)
    assert Path("log").read_text() == f"first\n{printed}"


@posix_only
@pytest.mark.parametrize("name", ["gt.json", "./folder/../gt.json", "link.json", "hard.json"])
def test_an_input_is_refused_under_any_name(examples, capsys, name):
    os.mkdir("folder")
    os.symlink("gt.json", "link.json")
    os.link("gt.json", "hard.json")
    before, result = contents(), hotcoco.evaluate("gt.json", "dt.json")
    streamed = hotcoco.StreamingEval(gt="gt.json")
    streamed.update([{"boxes": [[0, 0, 9, 9]], "scores": [1], "labels": [1]}], [{"image_id": 1}])
    writes = [
        lambda: io.write("gt.json", name, overwrite=True),
        lambda: io.write(io.read("gt.json"), name, overwrite=True),
        lambda: io.write(hotcoco.COCO("gt.json"), name, overwrite=True),
        lambda: report.write(hotcoco.evaluate(hotcoco.COCO("gt.json"), "dt.json"), name, resamples=40),
        lambda: io.write(io.read("dt.json", gt=io.read("gt.json")), name, overwrite=True),
        lambda: report.write({"model": result.subset([1, 2])}, name, resamples=40),
        lambda: analysis.label_issues(result).save(name),
        lambda: analysis.check("gt.json", "dt.json").label_issues.save(name),
        lambda: report.write(streamed.compute(), name, resamples=40),
    ]
    for write in writes:
        with pytest.raises(InputError, match="one of the inputs"):
            write()
    assert main(["convert", "gt.json", name, "--overwrite"]) == 2
    assert main(["report", "gt.json", "dt.json", "-o", name]) == 2
    assert capsys.readouterr().err.count("one of the inputs") == 2
    assert contents() == before


def test_an_input_is_refused_in_other_capitals_where_they_name_the_same_file(examples):
    is_the_same = os.path.exists("GT.JSON")
    assert main(["convert", "gt.json", "GT.JSON", "--overwrite"]) == (2 if is_the_same else 0)


def test_an_input_inside_a_folder_is_refused(examples):
    io.write("gt.json", "task/annotations.xml")
    io.write(io.read("dt.json", gt="gt.json"), "found", "yolo")
    before = contents()
    assert main(["report", "task", "found", "-o", "task/annotations.xml"]) == 2
    assert main(["convert", "found", "found", "--to", "yolo", "--gt", "gt.json", "--overwrite"]) == 2
    assert contents() == before


def test_a_file_that_came_through_standard_input_is_refused(examples):
    with open("gt.json", "rb") as source:
        finished = python("-m", "hotcoco", "convert", "-", "gt.json", "--overwrite", cwd=".", stdin=source)
    assert "one of the inputs" in finished.stderr


@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
@pytest.mark.parametrize("format", ["yolo", "voc", "dota"])
def test_ground_truth_whose_writer_was_killed_is_not_read(examples, format):
    io.write("gt.json", "set", format)
    Path("set/images/val").mkdir(parents=True, exist_ok=True)
    Image.new("1", (8, 8)).save("set/images/val/000001.jpg")
    labels = next(path for path in Path("set").rglob("*1.*") if path.suffix in (".txt", ".xml"))
    labels.with_name(files._UNFINISHED).touch()
    with pytest.raises(InputError, match="incomplete"):
        io.read("set")


def test_a_file_that_was_read_for_something_else_may_be_replaced(examples):
    result = hotcoco.evaluate("gt.json", "dt.json")
    io.write(json.loads(Path("dt.json").read_text())[:3], "dt.json", overwrite=True)
    assert len(io.read("dt.json")) == 3
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    Path("gt.json").touch()
    analysis.label_issues(result).save("gt.json")
    with pytest.raises(InputError, match="one of the inputs"):
        analysis.label_issues(result).save("../gt.json")


@pytest.mark.filterwarnings("ignore::hotcoco.HotcocoWarning")
@pytest.mark.parametrize(
    ("format", "name"),
    [
        *((format, format) for format in ("yolo", "voc", "dota")),
        ("cvat", "cvat.xml"),
        ("open-images", "boxes.csv"),
        *(("table", f"table.{suffix}") for suffix in ("csv", "jsonl", "parquet")),
    ],
)
def test_every_reader_notes_the_files_that_it_reads(examples, format, name):
    io.write("gt.json", f"set/{name}", format)
    noted = {
        os.path.realpath(path) for path in tracks_inputs(lambda: [io.read(f"set/{name}"), *current_inputs()])()[1:]
    }
    assert {os.path.realpath(f"set/{path}") for path in contents("set")} <= noted


def test_a_download_that_fails_leaves_no_part(monkeypatch):
    def cut_short(url, path):
        Path(path).write_bytes(b"half")
        raise ConnectionResetError

    coco = hotcoco.COCO({"images": [{"id": 1, "file_name": "a.jpg", "coco_url": Path("source").resolve().as_uri()}]})
    with monkeypatch.context() as patch:
        patch.setattr("urllib.request.urlretrieve", cut_short)
        with pytest.raises(ConnectionResetError):
            coco.download("images")
    assert contents() == {}
    Path("source").write_bytes(b"whole")
    coco.download("images")
    assert contents("images") == {"a.jpg": b"whole"}
