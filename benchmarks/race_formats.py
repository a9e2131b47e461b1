"""Time the reading of a folder of YOLO's files, or of just their bytes, and print the seconds as JSON.

python -m benchmarks.race_formats FOLDER [--bytes]
"""

import argparse
import json
import time
from pathlib import Path

from hotcoco import io


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--bytes", action="store_true", help="only read each file's bytes")
    arguments = parser.parse_args()
    io.read(next(arguments.folder.iterdir()))  # Imports are not timed, and this one loads the readers.
    start = time.perf_counter()
    found = [path.read_bytes() for path in arguments.folder.iterdir()] if arguments.bytes else io.read(arguments.folder)
    print(json.dumps({"seconds": time.perf_counter() - start}) if len(found) else "")


if __name__ == "__main__":
    main()
