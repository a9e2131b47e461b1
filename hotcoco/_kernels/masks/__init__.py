"""Masks as runs of pixels. The loops release the GIL.

    text, counts, polygons -> masks -> runs (rle) -> mask_iou

`masks` holds masks in the form they came in, and gives the runs of one on request. `polygons` and `toggles` draw
outlines into runs. `bitmaps` converts between runs and pixels, and `mask_ops` measures, merges and compresses them.
`boundary` erodes runs, for Boundary IoU, and `contours` compares the objects of two label maps, for J and F.

    dicts -> stacks.Stack -> runs -> spans -> runs -> stacks.Output -> dicts

`hotcoco.rle` takes that way, through `transforms`, `overlaps`, `parts`, `tracing`, `pixels` and `logits`.
"""
