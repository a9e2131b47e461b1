"""Annotations into columns. `columns` defines the layout that all the readers here fill.

coco_json        scans a file's text, on the tokens of `json_scan`, without the GIL
outlines         builds that file's dicts from its columns, for whoever asks
dicts            reads a list of dicts
batches          converts the small arrays of one batch
text_lines       scans files with a record on each line, such as YOLO's
track_frames     packs the masks of a track in a video
derived_fields   derives a result's `id`, `area` and box, as `loadRes` does

The others work on Python objects, so they hold the GIL.
"""
