"""Multi-object tracking. `frames` holds a sequence's boxes and overlaps, which the others read.

numbers                 parses a tracker's text file
distractors             MOTChallenge's preprocessing
hota, clear, identity   one family of scores each
"""
