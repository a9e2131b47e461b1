"""Label maps.

`segments` counts the pixels that each pair of ids shares, for panoptic and semantic segmentation alike.
`plain_segments` reads lists of segments, and `segment_matching` applies PQ's rules to them.
"""
