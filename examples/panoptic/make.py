"""Draw the panoptic example: two street scenes of 8x6 pixels, with predictions. Needs the [panoptic] extra."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
CATEGORIES = [
    {"id": 1, "name": "person", "isthing": 1},
    {"id": 2, "name": "car", "isthing": 1},
    {"id": 3, "name": "sky", "isthing": 0},
    {"id": 4, "name": "road", "isthing": 0},
]
# Each letter is a segment, with its colour and category. X is a crowd, and a dot is void.
LEGEND = {
    "p": ((220, 20, 60), 1),
    "q": ((250, 90, 90), 1),
    "X": ((140, 10, 40), 1),
    "c": ((0, 0, 140), 2),
    "d": ((60, 60, 200), 2),
    "s": ((70, 130, 180), 3),
    "r": ((128, 64, 128), 4),
}
# Ground truth on the left, predictions on the right.
SCENES = [
    """ssssssss  ssssssss
       spssssss  ssssssss
       spsscccs  spssscc.
       rprrcccr  rprccccr
       rprrrrrr  rprrrrdd
       ..rrrrrr  rrrrrrdd""",
    """ssssssss  ssssssss
       sssssXXX  ssssssqs
       spsssXXX  ssssssqs
       rprrrXXX  rrrrrrqr
       rrccrrrr  rrcccrrr
       rrccrrrr  rrcccrrr""",
]


def draw(rows: list[str], path: Path, *, is_truth: bool) -> list[dict[str, int]]:
    """Write a PNG, and return its segments."""
    letters = np.array([list(row) for row in rows])
    colours = np.zeros((*letters.shape, 3), np.uint8)
    segments = []
    for letter, (colour, category_id) in LEGEND.items():
        if area := int(np.sum(letters == letter)):
            colours[letters == letter] = colour
            segment = {"id": int.from_bytes(bytes(colour), "little"), "category_id": category_id}
            segments.append(segment | {"iscrowd": int(letter == "X"), "area": area} if is_truth else segment)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(colours).save(path)
    return segments


def main() -> None:
    for column, side in enumerate(("gt", "pred")):
        annotations = []
        for image_id, scene in enumerate(SCENES, start=1):
            rows = [line.split()[column] for line in scene.splitlines()]
            segments = draw(rows, HERE / side / f"{image_id}.png", is_truth=side == "gt")
            annotations.append({"image_id": image_id, "file_name": f"{image_id}.png", "segments_info": segments})
        document = {"annotations": annotations} | ({"categories": CATEGORIES} if side == "gt" else {})
        (HERE / f"{side}.json").write_text(json.dumps(document, indent=1) + "\n")


if __name__ == "__main__":
    main()
