import gzip
import pickle
import sys
from pathlib import Path

from tests.pickles import contents, everything

frozen = {key: (pickle.dumps(stored, 4), contents(key[0], stored)) for key, stored in everything()}
with (Path(__file__).parent / f"format_{sys.argv[1]}.pickle.gz").open("xb") as file:
    file.write(gzip.compress(pickle.dumps(frozen, 4), mtime=0))
