"""Select the torch device."""

import getpass
import itertools
import sys
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from filelock import BaseFileLock, FileLock, Timeout

_held_locks: list[BaseFileLock] = []  # garbage collection would release them


def claim_slot(directory: Path) -> int:
    """Lock and return the lowest slot that no running process holds. The lock is released when this process exits."""
    for slot in itertools.count():
        lock = FileLock(directory / str(slot))
        with suppress(Timeout):
            lock.acquire(blocking=False)
            _held_locks.append(lock)
            break
    return slot


def _find_working_gpu() -> torch.device | None:
    """Return a visible GPU that passes a test product. Concurrent jobs are assigned round-robin."""
    if not torch.cuda.is_available():
        return None
    slot = claim_slot(Path(tempfile.gettempdir()) / f"eprsteer-gpu-slots-{getpass.getuser()}")
    try:
        torch.cuda.set_device(slot % torch.cuda.device_count())
        test_matrix = torch.ones(2, 2, device="cuda")  # a build of torch may have no kernels for an old GPU
        (test_matrix @ test_matrix).sum().item()
    except RuntimeError as error:
        print(f"torch cannot compute on the GPU: {str(error).splitlines()[0]}", file=sys.stderr)
        return None
    return torch.device("cuda")


@cache
def select_training_device() -> torch.device:
    """Return a working GPU, or else the CPU, and log the choice."""
    gpu = _find_working_gpu()
    print(f"Training on {torch.cuda.get_device_name() if gpu else 'the CPU'}.", file=sys.stderr)
    return gpu or torch.device("cpu")
