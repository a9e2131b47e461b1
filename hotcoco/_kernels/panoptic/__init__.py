"""Label maps.

`segments` counts the pixels that each pair of ids shares, for panoptic and semantic segmentation alike, and
`byte_labels` does so sooner for arrays of labels below 256.
`segment_json` reads a file's segments, and `segment_matching` applies PQ's rules to them.
"""
