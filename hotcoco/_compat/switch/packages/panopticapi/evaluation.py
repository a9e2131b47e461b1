"""`panopticapi.evaluation`, by hotcoco."""

import hotcoco._compat.stand_ins.panopticapi as _source
from hotcoco._compat.switch.borrowing import borrow as _borrow

_borrow(
    __name__,
    _source,
    [
        "OFFSET",
        "VOID",
        "PQStat",
        "PQStatCat",
        "get_traceback",
        "pq_compute",
        "pq_compute_multi_core",
        "pq_compute_single_core",
        "rgb2id",
    ],
)

if __name__ == "__main__":
    _source.main()
