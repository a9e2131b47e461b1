"""Files as trackers write them give the clean file's result, and broken ones name their line."""

import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from hotcoco import HotcocoWarning, InputError, tracking
from hotcoco._utils.table_files import write_table
from hotcoco.tracking._rows import read_rows

pytestmark = pytest.mark.filterwarnings("error::hotcoco.HotcocoWarning")

EXAMPLE = Path(__file__).parents[2] / "examples/tracking"
HEADER = "frame,id,x,y,w,h,conf,class,a,b\n"

SPELLINGS = {
    "spaces": lambda text: text.replace(",", "  "),
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": lambda text: re.sub(r"(?m)^(\d+;\d+;\d+);", r"\1,0;", text.replace(",", ";")),
    "title, header and decimal commas": lambda text: "Run 7\n" + (HEADER + text).replace(",", ";").replace(".", ","),
    "padded commas": lambda text: text.replace(",", " , "),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "header": lambda text: HEADER + text,
    "header with numbers": lambda text: "frame,id,x,y,w,h,frame_conf,-1,-1,-1\n" + text,
    "comment with a number": lambda text: "# my tracker v 2\n" + text,
    "tabs and spaces": lambda text: re.sub(r"(?m)^(\d+) ", "\\1\t", text.replace(",", " ")),
    "thirty decimals": lambda text: re.sub(r"[-.\d]+", lambda number: f"{float(number[0]):.30f}", text),
    "BOM and comment": lambda text: "\ufeff\n# my tracker\n" + text,
    "several comments": lambda text: f"# my tracker\n#\n# frame and id, then x y w h\n{text}#1,9,0,0,5,5\n#END\n",
    "title and header": lambda text: f"Run 7, of 2024\n\n{HEADER}{text}",
    "long comment and header": lambda text: "# licence\n" * 30 + HEADER + text,
    "title": lambda text: "Tracks\n" + text,
    "MOTChallenge's header": lambda text: "frame,id,bb_left,bb_top,bb_width,bb_height,conf,class,x,y\n" + text,
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n\n,,,\n"),
    "trailing separator": lambda text: text.replace("\n", ",\n"),
    "no last newline": str.rstrip,
    "float ids": lambda text: re.sub(r"(?m)^(\d+),(\d+)", r"\1.0,\2.0", text),
    "exponents": lambda text: re.sub(r"[-.\d]+", lambda number: f"{float(number[0]):+.18e}", text),
    "quotes": lambda text: re.sub(r"[-.\d]+", r'"\g<0>"', text),
    "unsorted": lambda text: "".join(sorted(text.splitlines(True), key=lambda line: -int(line.split(",")[0]))),
}


@pytest.fixture
def folder(tmp_path):
    return Path(shutil.copytree(EXAMPLE, tmp_path / "copy"))


def evaluate(folder):
    return tracking.evaluate(folder / "gt", folder / "tracker")


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings(folder, spelling):
    for path in [*folder.glob("gt/*/gt/gt.txt"), *folder.glob("tracker/*.txt")]:
        path.write_bytes(SPELLINGS[spelling](path.read_text()).encode())
    assert evaluate(folder).to_dict() == evaluate(EXAMPLE).to_dict()


# A header, and a row under it from a frame, an id and a box.
LAYOUTS = {
    "frame,id,x1,y1,x2,y2,conf": lambda f, i, x, y, w, h: (f, i, x, y, x + w, y + h, 0.9),
    "# columns: frame id xmin ymin xmax ymax": lambda f, i, x, y, w, h: (f, i, x, y, x + w, y + h),
    "Frame,ID,cx (px),cy (px),W,H": lambda f, i, x, y, w, h: (f, i, x + w / 2, y + h / 2, w, h),
    "id,frame,y,x,height,width": lambda f, i, x, y, w, h: (i, f, y, x, h, w),
    ",id,frame_id,track_id,x,y,w,h": lambda f, i, x, y, w, h: (0, 0, f, i, x, y, w, h),
    "frame,id,bb_left,bb_top,bb_width,bb_height,conf,x,y,z": lambda *row: (*row, 1, 12.5, 3.5, 0),
    "frame,id,x,y,w,h,conf,a,b,c,label": lambda *row: (*row, 1, -1, -1, -1, "person"),
    "video,camera,note,frame,id,x,y,w,h": lambda *row: ("a.mp4", "left", "", *row),
}


@pytest.mark.parametrize("header", LAYOUTS)
def test_the_header_decides(folder, header):
    for path in folder.glob("tracker/*.txt"):
        rows = [LAYOUTS[header](*row[:6]) for row in np.loadtxt(path, delimiter=",").tolist()]
        path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    assert evaluate(folder).to_dict() == evaluate(EXAMPLE).to_dict()


def test_unknown_names_are_read_by_position_with_a_warning(folder):
    path = folder / "tracker/doorway.txt"
    path.write_text("Bild,Nr,links,oben,Breite,Hoehe\n" + path.read_text())
    with pytest.warns(HotcocoWarning, match="doorway.txt, line 1: the columns named Bild.* by position"):
        assert evaluate(folder).to_dict() == evaluate(EXAMPLE).to_dict()


@pytest.mark.parametrize("tail", [",{},-1,-1,-1", ",{},,,", ",{}"])
def test_a_trackers_confidence_is_not_read(folder, tail):
    for path in folder.glob("tracker/*.txt"):
        rows = [",".join(line.split(",")[:6]) for line in path.read_text().splitlines()]
        path.write_text("\n".join(row + tail.format(["", "0.9", "None"][n % 3]) for n, row in enumerate(rows)))
    assert evaluate(folder).to_dict() == evaluate(EXAMPLE).to_dict()


@pytest.mark.parametrize("separator", [",", ", ", ";", " ", "\t", " \t"])
@pytest.mark.parametrize("width", [6, 7, 8])
def test_the_last_two_columns_are_optional(tmp_path, separator, width):
    (tmp_path / "rows.txt").write_text(separator.join(["1", "1", "10", "10", "20", "40", "1", "1"][:width]))
    assert tracking.evaluate(tmp_path / "rows.txt", tmp_path / "rows.txt").stats["CLR_TP"] == 1


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".jsonl"])
def test_tables_of_any_kind(tmp_path, suffix):
    gt, tracks = EXAMPLE / "gt/doorway/gt/gt.txt", np.loadtxt(EXAMPLE / "tracker/doorway.txt", delimiter=",")
    names = ["frame", "tracker_id", "left", "top", "w", "h"]
    write_table(tmp_path / f"tracks{suffix}", dict(zip(names[::-1], tracks.T[5::-1], strict=True)))
    assert tracking.evaluate(gt, tmp_path / f"tracks{suffix}").stats == tracking.evaluate(gt, tracks).stats


def test_compressed_files(folder):
    for path in [*folder.glob("gt/*/gt/gt.txt"), *folder.glob("tracker/*.txt")]:
        path.with_suffix(".txt.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    expected = evaluate(EXAMPLE)
    assert evaluate(folder).to_dict() == expected.to_dict()
    alone = tracking.evaluate(folder / "gt/doorway/gt/gt.txt.gz", folder / "tracker/doorway.txt.gz")
    assert alone.sequences == {"doorway": expected.sequences["doorway"]}


def test_trackevals_layout(folder):
    (folder / "tracker").rename(folder / "data")
    (folder / "tracker").mkdir()
    (folder / "data").rename(folder / "tracker/data")
    (folder / "tracker/pedestrian_summary.txt").write_text("HOTA DetA\n61.2 80.7\n")
    assert evaluate(folder).to_dict() == evaluate(EXAMPLE).to_dict()


def test_numbers_are_correctly_rounded(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(500, 8)) * 10.0 ** rng.integers(-320, 300, (500, 8))
    for spelling in ("%.17g", "%.18e", "%+.17g"):
        np.savetxt(tmp_path / "rows.txt", table, spelling)
        found = read_rows(str(tmp_path / "rows.txt"), "rows", is_gt=True, as_masks=False).table
        assert found.tolist() == table.tolist()


@pytest.mark.parametrize("text", ["", "\n\n", HEADER])
def test_a_file_with_no_tracks(folder, text):
    (folder / "tracker/crossing.txt").write_text(text)
    with pytest.warns(HotcocoWarning, match="crossing.txt has no rows"):
        fields = evaluate(folder).sequences["crossing"]
    assert (fields["CLR_FN"], fields["Dets"], fields["HOTA"]) == (12, 0, 0)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1,1,0,0,5,5,1,-1", "the id 1 appears twice in frame 1"),
        ("2,1,0,0", "'column 5' is ''"),
        ("0,1,0,0,5,5,1,-1", "frames start at 1"),
        ("7,1,0,0,5,5,1,-1", "frame 7 is outside the sequence, which has 6 frames"),
        ("1.5,1,0,0,5,5,1,-1", "frame 1.5 is not a whole number"),
        ("2,-2,0,0,5,5,1,-1", "the id -2 is negative"),
        ("2,1.5,0,0,5,5,1,-1", "id 1.5 is not a whole number"),
        ("2,9007199254740993,0,0,5,5,1,-1", "below 2"),
        ("2,1,0,0,5,5,1,2", "class 2"),
        ("2,1,0,0,5,5,1,2.5", "class 2.5.*--by-class"),
        ("#N/A,1,0,0,5,5,1,-1", "'column 1' is '#N/A'"),
        ("2,1,0,0,5,5", "'column 8' is ''"),
        ("2,1,0,nan,5,5,1,-1", "'column 4' is 'nan'"),
        ("2,1,0,,5,5,1,-1", "'column 4' is ''"),
        ("2,1,0,5px,5,5,1,-1", "'column 4' is '5px'"),
        ("2,1,0,\u22125,5,5,1,-1", "'column 4' is"),
        ("2;1;0;0;5;5;1;-1", "'column 1' is '2;1;"),
    ],
)
def test_a_bad_row_is_named(folder, line, message):
    text = f"{HEADER}1,1,0,0,5,5,1,-1\n\n{line}\n3,1,0,0,5,5,1,-1\n"
    (folder / "tracker/crossing.txt").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"crossing.txt, line 4: .*{message}"):
        evaluate(folder)


@pytest.mark.parametrize(
    ("path", "content", "message"),
    [
        ("tracker/crossing.txt", b"1,1,0,0\n", "line 1: 'column 5' is ''"),
        ("tracker/crossing.txt", b"1;1;1,500;0;5;5;1;-1\n", "line 1: 'column 3' is '1,500', whose mark may be"),
        ("tracker/crossing.txt", b"Killed\n", "line 1: 'column 1' is 'Killed'"),
        ("tracker/crossing.txt", b"Error: CUDA is out of memory here\n", "line 1: 'column 1' is 'Error:'"),
        ("tracker/crossing.txt", b"id,frame,a,b,c,d\n1,1,0,0,5,5\n", "line 1: the columns must be"),
        ("tracker/crossing.txt", b"frame,id,cx,cy,aspect,h\n1,1,0,0,5,5\n", "line 1: the columns must be"),
        ("tracker/crossing.txt", b"frame,id,x,y,w,h\n1,1,a,b,c,d\n", "line 2: 'column 3' is 'a'"),
        ("tracker/crossing.txt", b"#N/A,1,0,0,5,5\n2,1,0,0,5,5\n", "line 1: 'column 1' is '#N/A'"),
        ("tracker/crossing.txt", b"1,-1,0,0,5,5\n1,-1,9,0,5,5\n", "line 1: .* detections, not tracks"),
        ("gt/crossing/seqinfo.ini", b"[Sequence]\nseqLength=" + b"9" * 400, "seqLength"),
        ("tracker/crossing.txt", "1,1,0,0,5,5\n".encode("utf-16"), "not UTF-8"),
        ("gt/crossing/gt/gt.txt", b"1,1,0,0,5,5\n1,2,0,0,5,5,0,8,1\n", "line 1: 'column 7' is ''"),
        ("gt/crossing/seqinfo.ini", b"[Sequence]\nname=crossing\n", "seqLength"),
    ],
)
def test_a_bad_file_is_named(folder, path, content, message):
    (folder / path).write_bytes(content)
    with pytest.raises(InputError, match=f"{Path(path).name}.*{message}"):
        evaluate(folder)


def test_a_missing_tracker_file(folder):
    (folder / "tracker/doorway.txt").unlink()
    with pytest.raises(InputError, match=r"doorway\.txt is missing"):
        evaluate(folder)


def test_a_tracker_file_without_ground_truth(folder):
    (folder / "tracker/lobby.txt").touch()
    with pytest.warns(HotcocoWarning, match=r"lobby\.txt"):
        assert list(evaluate(folder).sequences) == ["crossing", "doorway"]


def test_the_length_comes_from_seqinfo_if_there_is_one(folder):
    (folder / "gt/crossing/seqinfo.ini").write_text("[Sequence]\nseqLength=100\n")
    (folder / "gt/doorway/seqinfo.ini").unlink()
    assert [fields["CLR_Frames"] for fields in evaluate(folder).sequences.values()] == [100, 5]


def test_seqinfo_is_found_from_inside_the_sequences_folder(folder, monkeypatch):
    (folder / "gt/crossing/seqinfo.ini").write_text("[Sequence]\nseqLength=100\n")
    monkeypatch.chdir(folder / "gt/crossing/gt")
    assert tracking.evaluate("gt.txt", folder / "tracker/crossing.txt").stats["CLR_Frames"] == 100
