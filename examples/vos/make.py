"""Draw the video example: two sequences of five frames of 64x48 pixels, with predictions. Needs the [vos] extra."""

from pathlib import Path

from PIL import Image, ImageDraw

HERE = Path(__file__).parent
PALETTE = [0, 0, 0, 128, 0, 0, 0, 128, 0]

# Each object is an ellipse: its first box, its step to the right in each frame, and its prediction's step.
SEQUENCES = {
    "crossing": [((4, 6, 24, 40), 4, 4.5), ((40, 20, 58, 44), -3, -1)],
    "swim": [((6, 14, 36, 34), 5, 4)],
}

for sequence, objects in SEQUENCES.items():
    for side in "gt", "pred":
        folder = HERE / side / sequence
        folder.mkdir(parents=True, exist_ok=True)
        for frame in range(5):
            image = Image.new("P", (64, 48))
            image.putpalette(PALETTE)
            for label, ((left, top, right, bottom), true_step, predicted_step) in enumerate(objects, 1):
                shift = int(frame * (true_step if side == "gt" else predicted_step))
                ImageDraw.Draw(image).ellipse((left + shift, top, right + shift, bottom), fill=label)
            image.save(folder / f"{frame:05d}.png")
