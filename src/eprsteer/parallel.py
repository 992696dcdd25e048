"""Process a batch in chunks on a thread pool. Chunks bound the memory use and keep Ctrl-C responsive."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from eprsteer.progress import track_progress

_BUFFER_SIZE = 512
_worker = threading.local()


def get_thread_count() -> int:
    """Return numba's thread count without starting its threading layer, which has process-wide side effects."""
    import numba  # `verify` of a small result never needs it

    try:
        numba.threading_layer()
    except ValueError:  # not started, so numba.set_num_threads has not been called
        return int(numba.config.NUMBA_NUM_THREADS)
    return int(numba.get_num_threads())


class _SerialBlas:
    """Limits BLAS to one thread while a pool runs. If calls overlap, the last to exit restores the original limit."""

    def __init__(self) -> None:
        self._lock, self._call_count = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._call_count:
                self._limits = threadpool_limits(1, user_api="blas")
            self._call_count += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._call_count -= 1
            if not self._call_count:
                self._limits.restore_original_limits()


_serial_blas = _SerialBlas()


def stop_if_cancelled() -> None:
    """Raise CancelledError after Ctrl-C. Long loops within a chunk call this, since workers receive no signals."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError


def _run_in_worker[Result](function: Callable[[slice], Result], chunk: slice) -> Result:
    stop_if_cancelled()
    return function(chunk)


def map_chunks[Result](
    function: Callable[[slice], Result], count: int, chunk_size: int, label: str = ""
) -> list[Result]:
    """Call `function` on consecutive slices of range(count), of at most `chunk_size` items, and return the results.

    The pool has numba's number of threads, and the slices do not depend on that number. A long call with a `label`
    prints its progress.
    """
    chunk_size = max(1, chunk_size)
    chunks = [slice(start, min(start + chunk_size, count)) for start in range(0, count, chunk_size)]
    if hasattr(_worker, "stop"):  # a nested call: the threads are already busy
        return [_run_in_worker(function, chunk) for chunk in chunks]
    if len(chunks) <= 1 or get_thread_count() == 1:
        return [function(chunk) for chunk in track_progress(chunks, len(chunks), label)]
    stop = threading.Event()
    pool = ThreadPoolExecutor(get_thread_count(), initializer=setattr, initargs=(_worker, "stop", stop))
    try:
        with _serial_blas:
            # Unbuffered, submitting very many chunks takes seconds, and Ctrl-C during that can leave locks held.
            return list(
                track_progress(pool.map(function, chunks, buffersize=_BUFFER_SIZE), len(chunks), label)
            )
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
