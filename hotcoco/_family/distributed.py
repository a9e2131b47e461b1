"""Passing a value from every rank to every other, through torch.distributed."""

import sys
from collections.abc import Iterator
from typing import Any


def is_member(group: Any) -> bool:
    """Whether this process is in the group. Nobody can be without having imported torch."""
    distributed = sys.modules.get("torch.distributed")
    if distributed is None or not distributed.is_available() or not distributed.is_initialized():
        return False
    return bool(distributed.get_rank(group) >= 0)


def from_each_rank(value: Any, group: Any) -> Iterator[tuple[int, Any]]:
    """Each member's global rank and value, from the lowest rank up. All members must stop at the same one.

    A broadcast for each keeps one value in memory at a time, where gathering would pad all to the largest.
    torch picks the device that suits the backend: the CPU for gloo, and the current GPU for NCCL.
    """
    import torch

    distributed = torch.distributed
    for rank in sorted(distributed.get_process_group_ranks(distributed.group.WORLD if group is None else group)):
        parcel = [value if rank == distributed.get_rank() else None]
        with torch.inference_mode(False):  # gloo writes from another thread, which inference tensors do not allow.
            distributed.broadcast_object_list(parcel, src=rank, group=group)
        yield rank, parcel[0]
