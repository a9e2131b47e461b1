from hotcoco._kernels.track_frames import Tracks

def identity_true_positives(tracks: Tracks, threshold: float) -> int: ...

__test__: dict[str, str]
