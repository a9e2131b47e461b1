"""Between columns and pycocotools' dicts and records.

This package alone knows whether an object has been built yet. `lazy` is the mechanism, `sources`
applies it to `COCO`, and `sides` and `stages` to `COCOeval`.
"""
