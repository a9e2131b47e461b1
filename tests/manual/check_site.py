"""Check that the built site's API reference has an entry for every public name.

python -m tests.manual.check_site FOLDER
"""

import importlib
import inspect
import re
import sys
from pathlib import Path

from tests.support.sources import PUBLIC_MODULES


def main(site: Path) -> int:
    pages = "".join(page.read_text(encoding="utf-8") for page in site.glob("reference/*.html"))
    entries = set(re.findall(r'id="(hotcoco[\w.]*)"', pages))
    values = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(importlib.import_module, PUBLIC_MODULES)
        for name in module.__all__
        if not name.startswith("_")
    }
    # What has several names, as `hotcoco.COCO` and `hotcoco.coco.COCO`, needs an entry under one of them.
    listed = {id(value) for name, value in values.items() if name in entries}
    listed |= {id(value) for value in values.values() if inspect.ismodule(value) and value.__name__ in entries}
    missing = [name for name, value in values.items() if id(value) not in listed]
    print(*missing, f"{len(missing)} of {len(values)} public names are not in the API reference", sep="\n")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
