"""`python -m hotcoco`."""

import sys

from hotcoco.cli import main

if __name__ == "__main__":
    sys.exit(main())
