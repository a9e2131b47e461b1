"""How similar two shapes are. The loops release the GIL.

`iou` compares the boxes or masks of one call, and `similarity` those of many cells. So do `keypoints`, `quads`,
`tracks` and `single_precision` for their shapes.
"""
