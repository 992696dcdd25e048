import signal
import subprocess
import sys
import threading

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from eprsteer.parallel import map_chunks

LONG_RUNNING_SCRIPT = """
import signal, numpy as np, eprsteer
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background shell would have it ignored
rho = np.broadcast_to(np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2, (100000, 4, 4))
directions = np.random.default_rng(0).normal(size=(14, 3))
directions /= np.linalg.norm(directions, axis=1, keepdims=True)
eprsteer.visibility(rho[0], directions)
print(flush=True)
eprsteer.visibility(rho, directions)
"""


def test_chunks_come_back_in_order_also_when_nested():
    def map_nested_chunks(chunk):
        return map_chunks(lambda part: chunk.start + part.start, chunk.stop - chunk.start, 2)

    assert map_chunks(map_nested_chunks, 11, 4) == [[0, 2], [4, 6], [8, 10]]


def test_a_call_leaves_the_process_as_it_found_it():
    code = """
import multiprocessing, numba, numpy as np, eprsteer, pytest
eprsteer.visibility(np.tile(np.eye(4) / 4, (10000, 1, 1)), np.eye(3))
multiprocessing.set_start_method("spawn")
pytest.raises(ValueError, numba.threading_layer)
numba.set_num_threads(1)
assert eprsteer.parallel.get_thread_count() == 1
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_overlapping_calls_restore_the_threads_of_blas(monkeypatch):
    monkeypatch.setattr("eprsteer.parallel.get_thread_count", lambda: 2)
    first_started, second_started, first_ended = (threading.Event() for _ in range(3))

    def run_first_call():
        map_chunks(lambda _: first_started.set() or second_started.wait(), 2, 1)
        first_ended.set()

    with threadpool_limits(2, user_api="blas"):
        before = threadpool_info()
        threading.Thread(target=run_first_call).start()
        first_started.wait()
        map_chunks(lambda _: second_started.set() or first_ended.wait(), 2, 1)
        assert threadpool_info() == before


def test_ctrl_c_ends_a_call_that_would_take_an_hour():
    with subprocess.Popen(
        [sys.executable, "-c", LONG_RUNNING_SCRIPT], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in process.communicate(timeout=60)[1]
        finally:
            process.kill()
