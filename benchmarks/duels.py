"""What the races in one process share: the sides take turns, and each one's best time counts."""

import contextlib
import io
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

TOLERANCE = 1e-12


def take_turns(sides: Mapping[str, Callable[[], Any]], repeats: int) -> tuple[dict[str, float], dict[str, Any]]:
    """Give each side's best seconds, and what it returned. What the sides print is dropped."""
    seconds = dict.fromkeys(sides, float("inf"))
    values = {}
    for _ in range(max(1, repeats)):
        for name, run in sides.items():
            with contextlib.redirect_stdout(io.StringIO()):
                start = time.perf_counter()
                value = run()
                seconds[name] = min(seconds[name], time.perf_counter() - start)
            values[name] = value
    return seconds, values


def report(seconds: Mapping[str, float], difference: float, *, as_json: bool, **others: float) -> None:
    """Print each side's time, and its speed against the first. Fail if the scores differ."""
    reference = next(iter(seconds.values()))
    figures = {"difference": difference, **others}
    lines = [f"{name}: {each:.3f} s, {reference / each:.1f}x" for name, each in seconds.items()]
    lines += [f"{name}: {each:.2g}" for name, each in figures.items()]
    print(json.dumps({**seconds, **figures}) if as_json else "\n".join(lines))
    if not difference <= TOLERANCE:
        raise SystemExit(f"the scores differ by {difference:.1e}, which is more than {TOLERANCE}")
