"""Label maps. `segments` counts the pixels that each pair of ids shares, and `segment_matching` applies PQ's rules."""
