"""From similarities to matches, and from matches to curves. The loops release the GIL.

    cells -> (similarities) -> match_table -> curves
                                    |
                                 greedy      the one matching loop

`cells` groups annotations by category and image. `match_table` runs `greedy` over many cells. `weighted` gives the
scores of resampled images. `lsap` is optimal matching, for tracking and for the primitives.
"""
