"""`hotcoco run` is `python`, with the switch."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support.programs import HOME, WORKERS, output, python, write

RUN = ("-m", "hotcoco", "run")

SELF_PORTRAIT = """
    import sys
    print(__name__, __package__, __spec__ and __spec__.name, globals().get("__file__"), type(__loader__))
    print(sorted(globals()), sys.modules["__main__"].__dict__ is globals(), sys.argv, sys.path)
    print("numpy" in sys.modules, "hotcoco" in sys.modules, sys.modules.get("sitecustomize"))
"""


def assert_runs_like_python(*arguments, **options):
    plain, switched = python(*arguments, **options), python(*RUN, *arguments, **options)
    assert (switched.returncode, switched.stdout, switched.stderr) == (plain.returncode, plain.stdout, plain.stderr)
    return switched


@pytest.mark.parametrize(
    "command",
    [
        ["tools/show.py"],
        ["tools/show.py", "-m", "x", "--help", "--", "--version", "", "two words", "-I", "--"],
        ["-m", "tools.show", "--", "-h", "-E"],
        ["-mtools.show", "a"],
        ["-m", "tools"],
        ["tools"],
        ["-u", "-X", "utf8", "tools/show.py"],
    ],
    ids=" ".join,
)
def test_the_program_sees_what_python_would_show_it(tmp_path, command):
    write(tmp_path / "tools/show.py", SELF_PORTRAIT)
    write(tmp_path / "tools/__main__.py", SELF_PORTRAIT)
    assert assert_runs_like_python(*command, cwd=tmp_path).stdout.startswith("__main__")


@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit(7)",
        "raise SystemExit('a reason')",
        "def fail():\n    raise ValueError('bad')\nfail()",
        "def broken(:",
        "raise KeyboardInterrupt",
        "import os; os._exit(-1073741819)",  # On Windows, the status of a crash.
        "import os, signal; os.kill(os.getpid(), signal.SIGTERM)",
    ],
)
def test_a_failure_has_pythons_status_and_traceback(tmp_path, source):
    assert assert_runs_like_python(write(tmp_path / "program.py", source), cwd=tmp_path).returncode != 0


@pytest.mark.parametrize("command", [["absent.py"], ["-m", "absent"]], ids=" ".join)
def test_a_missing_program_gets_pythons_message(tmp_path, command):
    assert "absent" in assert_runs_like_python(*command, cwd=tmp_path).stderr


def test_standard_input_is_the_programs(tmp_path):
    assert output(*RUN, write(tmp_path / "echo.py", "print(input())"), cwd=tmp_path, input="hello\n") == "hello\n"


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "import sys; sys.customized = True")
    program = write(tmp_path / "show.py", SELF_PORTRAIT + "    print(sys.customized)")
    finished = assert_runs_like_python(program, cwd=tmp_path, search_path=[tmp_path / "site", HOME])
    assert finished.stdout.endswith("True\n")


def test_the_switch_holds_in_workers_and_subprocesses(tmp_path):
    program = write(tmp_path / "program.py", WORKERS.format(first="print(owner(), flush=True)"))
    owners = output(*RUN, program, cwd=tmp_path).split()
    assert owners == ["hotcoco"] * (len(multiprocessing.get_all_start_methods()) + 2)


def test_the_program_gets_a_hotcoco_that_is_not_on_its_path(tmp_path):
    program = write(tmp_path / "program.py", "import pycocotools.coco, hotcoco; print(hotcoco.__path__[0])")
    assert output(*RUN, program, cwd=HOME, search_path=[]).strip() == str(HOME / "hotcoco")


@pytest.mark.parametrize(("command", "cause"), [([], "name a program"), (["-u", "-I", "x.py"], "-I makes Python skip")])
def test_a_command_that_cannot_work_is_refused(tmp_path, command, cause):
    finished = python(*RUN, *command, cwd=tmp_path)
    assert finished.returncode == 2
    assert cause in finished.stderr
    assert finished.stderr.count("\n") == 1


def test_help_has_examples(tmp_path):
    assert "hotcoco run -m" in output(*RUN, "--help", cwd=tmp_path)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "pycocotools faster_coco_eval xtcocotools lvis panopticapi"),
        (["--only", "lvis,pycocotools"], "pycocotools lvis"),
        (["--only=faster-coco-eval", "--traceback", "--only", "lvis"], "faster_coco_eval lvis"),
    ],
)
def test_only_chooses_the_packages(tmp_path, flags, expected):
    source = "import sys; print(*sys.meta_path[0].packages, *sys.argv[1:])"
    assert output(*RUN, *flags, "-c", source, "--only", "x", cwd=tmp_path) == f"{expected} --only x\n"


@pytest.mark.parametrize("flags", [["--only", "scipy", "x.py"], ["--only"]], ids=" ".join)
def test_only_refuses_other_packages(tmp_path, flags):
    finished = python(*RUN, *flags, cwd=tmp_path)
    assert finished.returncode == 2
    assert "Choose from pycocotools" in finished.stderr


@pytest.mark.parametrize("word", ["python", "python3.11", "python.exe"])
def test_a_leading_python_is_dropped(tmp_path, word):
    write(tmp_path / "show.py", "from pycocotools.coco import COCO; print(COCO.__module__)")
    assert output(*RUN, word, "show.py", cwd=tmp_path).strip() == "hotcoco.coco"


@pytest.mark.skipif(not shutil.which("pytest", path=sysconfig.get_path("scripts")), reason="needs the pytest command")
def test_a_command_of_the_environment_is_found(tmp_path):
    assert output(*RUN, "pytest", "--version", cwd=tmp_path) == output("-m", "pytest", "--version", cwd=tmp_path)


@pytest.mark.parametrize("installer", ["pip", "conda"])
def test_a_command_is_found_as_windows_keeps_it(tmp_path, installer):
    source = "import sys; from pycocotools.coco import COCO; print(COCO.__module__, *sys.argv[1:])"
    launcher = write(tmp_path / "Scripts/train.exe", "MZ, and then machine code")
    if installer == "conda":
        write(tmp_path / "Scripts/train-script.py", source)
    else:
        with zipfile.ZipFile(launcher, "a") as appended:
            appended.writestr("__main__.py", source)
    program = """if True:
        import sysconfig, hotcoco.cli.run
        sysconfig.get_path = lambda name: "Scripts"
        hotcoco.cli.main(["run", "train", "--fast"])
    """
    assert output("-c", program, cwd=tmp_path) == "hotcoco.coco --fast\n"


def test_the_program_ends_when_the_command_is_killed():
    program = "import time; print('started', flush=True); time.sleep(60); print('survived')"
    environment = os.environ | {"PYTHONPATH": str(HOME)}
    with subprocess.Popen([sys.executable, *RUN, "-c", program], env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline().strip() == b"started"
        process.kill()
        assert process.stdout.read() == b""
