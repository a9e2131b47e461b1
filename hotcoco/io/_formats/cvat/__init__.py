"""CVAT's XML for images: boxes, which may be rotated, polygons, ellipses, masks, skeletons and tags."""
