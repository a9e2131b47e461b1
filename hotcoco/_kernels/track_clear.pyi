from hotcoco._kernels.track_frames import Tracks

def clear_counts(tracks: Tracks, threshold: float) -> dict[str, float]: ...

__test__: dict[str, str]
