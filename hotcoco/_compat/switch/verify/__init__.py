"""`hotcoco run --verify`: the real pycocotools repeats the calls of a switched program.

watching.py    wraps the stand-in's functions, and copies what each call is given
stages.py      says what each stage of a `COCOeval` is given, and what it answers
referee.py     passes that to a process with the real pycocotools, which runs `hotcoco.testing._repeating`
findings.py    each process's log of the verdicts, and the summary of them all
"""
