"""The formats other than COCO's. Each module has a `READER`, and a file format also `files_of`, its writer.

yolo                label files. `yolo_layout` finds them, and `yolo_writer` makes them
voc, dota           their labels, and through `class_files` their results, which have a file for each class
open_images, cvat   one file for a whole dataset
frames              pandas, Polars and Arrow
coco                only the writer: its reader is `_io/coco.py`

lines, xml_files, csv_files and images read what several formats share. `building` makes a `Dataset` of what they
found, and `writing` takes one apart again.
"""
