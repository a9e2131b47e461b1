"""Draw the pictures of docs/masks.md from what its recipes compute: `python -m tests.manual.draw_masks`."""

import os
import shutil
import tempfile

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Polygon, Rectangle

from hotcoco import rle
from tests.support.snippets import ROOT, blocks_of, program_of

COLOURS = plt.get_cmap("tab10").colors
PALE = ListedColormap(["white", "#b9d3ea"])


def run_recipes():
    names = {}
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "examples", f"{folder}/examples")
        os.chdir(folder)
        exec(program_of(each for each in blocks_of(ROOT / "docs/masks.md") if each.label == "python"), names)
        os.chdir(ROOT)
    return names


def panels(titles, size, stacked=False):
    grid = (len(titles), 1) if stacked else (1, len(titles))
    _, axes = plt.subplots(*grid, figsize=size, layout="constrained")
    for ax, title in zip(axes, titles, strict=True):
        ax.set(xticks=[], yticks=[])
        ax.set_title(title, fontsize=10)
    return axes


def show(ax, pixels, **style):
    ax.imshow(pixels, extent=(0, pixels.shape[1], pixels.shape[0], 0), interpolation="nearest", **style)


def show_masks(ax, rles):
    height, width = rles[0]["size"]
    ax.set(xlim=(0, width), ylim=(height, 0), aspect="equal")
    for at, each in enumerate(rles):
        for polygon in rle.to_polygons(each):
            colour = COLOURS[at % len(COLOURS)]
            ax.add_patch(Polygon(np.reshape(polygon, (-1, 2)), facecolor=(*colour, 0.45), edgecolor=colour, lw=0.6))


def save(name):
    plt.savefig(ROOT / f"docs/images/masks-{name}.png", dpi=100, metadata={"Software": None})


def draw_logits(names):
    logits = names["model"](1)[0]
    left, right = panels(["The highest logit, 80 by 80, and the image within", "The masks, 320 by 240"], (8, 3.4))
    show(left, logits.max(axis=0), cmap="Blues", vmax=14)
    left.add_patch(Rectangle((0, 10), 80, 60, fill=False, linestyle="--"))
    show_masks(right, rle.from_logits(logits, (240, 320), boxes=(0, -40, 320, 280)))
    save("from-logits")


def draw_polygons(names):
    given, *traced = panels(["As it came", "Cleaned, with its exact outline", "tolerance=1.5"], (9, 2.6))
    show(given, names["sam_masks"][1], cmap=PALE)
    for ax, (polygon,), marker in zip(traced, (names["exact"], names["simple"]), ("", "."), strict=True):
        show(ax, rle.decode(names["cleaned"][1]), cmap=PALE)
        ax.plot(*np.reshape(polygon + polygon[:2], (-1, 2)).T, color=COLOURS[3], lw=0.9, marker=marker)
    save("to-polygons")


def draw_tiles(names):
    above, below = panels(["Each tile's pieces", "The joined objects"], (7.5, 6.2), stacked=True)
    for left, top, right, bottom in names["numbers_in"]:
        above.add_patch(Rectangle((left, top), right - left, bottom - top, color="black", alpha=0.06, lw=0))
    show_masks(above, names["pieces"])
    show_masks(below, names["joined"])
    save("from-tiles")


if __name__ == "__main__":
    computed = run_recipes()
    for draw in (draw_logits, draw_polygons, draw_tiles):
        draw(computed)
