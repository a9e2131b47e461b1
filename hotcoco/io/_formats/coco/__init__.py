"""COCO's JSON, and the objects that hold it."""
