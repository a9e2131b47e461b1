"""Faults of one bit, to plant in hotcoco so that a parity check has something to find."""

from tests.support.programs import HOME, write

# Each is planted in every Python that has the folder on its path, before a program can import a stand-in.
FAULTS = {
    "mask": """
        import hotcoco.mask

        def faulty(rles, area=hotcoco.mask.area):
            return area(rles) ^ area(rles).dtype.type(1)

        hotcoco.mask.area = faulty
    """,
    "matcher": """
        from hotcoco._core import pipeline

        def faulty(inputs, *args, match=pipeline.match, **kwargs):
            settings = inputs.settings
            thresholds = [0.75 if each == 0.5 else each for each in settings.iou_thrs]  # They differ in one bit.
            return match(inputs._replace(settings=settings._replace(iou_thrs=tuple(thresholds))), *args, **kwargs)

        pipeline.match = faulty
    """,
}


def search_path_with(fault, folder):
    write(folder / "planted/sitecustomize.py", FAULTS[fault])
    return [folder / "planted", HOME]
