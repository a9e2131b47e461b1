"""pycocotools' `evalImgs`, for the drop-ins alone. These build and read Python objects, so they hold the GIL.

records         builds the records from a match table
record_reader   reads records that somebody may have edited back into columns
one_cell        matches a single cell, straight from its dicts
"""
