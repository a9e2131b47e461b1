"""Under torchrun with three ranks: each rank saves what `synchronize` has given it in a few situations."""

import pickle
import sys
from datetime import timedelta
from pathlib import Path

import torch
from torch import distributed

from hotcoco import StreamingEval
from tests.support.families import COUNT, FAMILIES


def synchronized(evaluator, pairs, group=None):
    for prediction, target in pairs:
        evaluator.update([prediction], [target])
    try:
        evaluator.synchronize(group)
    except ValueError as error:
        return str(error), evaluator.compute()
    return evaluator.compute()


def result_of_all_ranks(family, rank):
    """The first two ranks share two images, and the last has none."""
    evaluator = family.make()
    for position in [range(COUNT - 1, 2, -1), range(5), []][rank]:
        family.feed(evaluator, [position])
    evaluator.synchronize()
    evaluator.synchronize()
    return evaluator.compute()


def main():
    distributed.init_process_group("gloo", timeout=timedelta(seconds=60))  # So that a deadlock ends.
    rank, folder, seen = distributed.get_rank(), Path(sys.argv[1]), {}
    for name, (options, steps) in pickle.loads((folder / "situations.pickle").read_bytes()).items():
        evaluator, seen[name] = StreamingEval(**options[rank]), []
        for members, shards in steps:
            group = None if members is None else distributed.new_group(members)
            with torch.inference_mode():
                seen[name].append(synchronized(evaluator, shards[rank], group))
    seen |= {name: result_of_all_ranks(family, rank) for name, family in FAMILIES.items()}
    (folder / f"{rank}.pickle").write_bytes(pickle.dumps(seen))
    distributed.destroy_process_group()


if __name__ == "__main__":
    main()
