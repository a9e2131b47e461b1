"""Fuzz one target with libFuzzer: `python -m fuzz TARGET CORPUS [LIBFUZZER FLAGS]`. `make fuzz` sets this up."""

import ctypes
import importlib
import sys
import warnings
from pathlib import Path

import atheris


def register_counters() -> None:
    """Hand libFuzzer the counters of the preloaded coverage.cpp."""
    process = ctypes.CDLL(None)
    process.register_counters(process["__sanitizer_cov_8bit_counters_init"])


def main() -> None:
    name, corpus, *flags = sys.argv[1:]
    target = importlib.import_module(f"fuzz.{name}")
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(target.SEEDS):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    words = Path(corpus).with_suffix(".dict")
    words.write_text("".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in target.WORDS))
    warnings.simplefilter("ignore")
    register_counters()
    atheris.Setup([sys.argv[0], f"-dict={words}", *flags, corpus], target.check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
