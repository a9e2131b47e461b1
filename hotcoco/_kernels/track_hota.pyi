from hotcoco._kernels.track_frames import Tracks

def hota_sums(tracks: Tracks, thresholds: list[float]) -> dict[str, list[float]]: ...

__test__: dict[str, str]
