"""Draw the semantic example: two street scenes of 8x6 pixels, with predictions. Needs the [semantic] extra."""

from pathlib import Path

import numpy as np
from PIL import Image

HERE = Path(__file__).parent
NAMES = ["sky", "road", "car", "person"]
LABELS = {"~": 0, "_": 1, "c": 2, "p": 3, "?": 255}
PALETTE = [70, 130, 180, 128, 64, 128, 0, 0, 142, 220, 20, 60]

# Each scene's ground truth, and beside it the prediction.
SCENES = {
    "junction": """
        ~~~~~~~~ ~~~~~~~~
        ~~~~~~p~ ~~~~~~~~
        _ccc__p_ __cc__p_
        _ccc__p_ _cccc_p_
        ________ ________
        ???????? ________
    """,
    "street": """
        ~~~~~~~~ ~~~~~~~~
        ~~~~~~~~ ~~~~~~~~
        ~~~~~~~~ ~~~___~~
        ____cccc ____cccc
        p___cccc ____ccc_
        p_______ p_______
    """,
}

(HERE / "classes.txt").write_text("\n".join(NAMES) + "\n")
for scene, drawing in SCENES.items():
    rows = drawing.split()
    for side, half in {"gt": rows[0::2], "pred": rows[1::2]}.items():
        image = Image.fromarray(np.array([[LABELS[mark] for mark in row] for row in half], np.uint8))
        if side == "gt":  # With a palette, as Pascal VOC's are. The predictions are greyscale.
            image.putpalette(PALETTE + [0] * (768 - len(PALETTE)))
        (HERE / side).mkdir(exist_ok=True)
        image.save(HERE / side / f"{scene}.png")
