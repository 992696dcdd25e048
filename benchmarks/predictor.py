"""`predict` beside CNN-F2 at all seven m, from density matrices: python benchmarks/predictor.py"""

import time

import numpy as np

import eprsteer
from eprsteer.learn.features import compute_f2
from eprsteer.learn.models import cnn
from eprsteer.parallel import map_chunks
from eprsteer.states.ensembles import draw_states
from eprsteer.study.config import Cnn, Training


def measure_throughput(function, rho):
    function(rho[:10000])
    start = time.perf_counter()
    function(rho)
    return len(rho) / (time.perf_counter() - start)


def main():
    rng = np.random.default_rng(7)
    rho = draw_states("bures", 1_000_000, rng)
    # The CNN's speed does not depend on its weights, so a brief training will do.
    settings = Cnn().model_dump() | Training(epochs=1).model_dump()
    net = cnn.fit(compute_f2(rho[:128])[1], np.arange(128) < 64, [np.arange(128)], settings, rng)

    def apply_seven_cnns(states):
        matrices = compute_f2(states)[1]
        return map_chunks(lambda rows: [cnn.decide(net, matrices[rows]) for _ in range(7)], len(states), 1024)

    predictor_rate, cnn_rate = (
        measure_throughput(eprsteer.predict, rho),
        measure_throughput(apply_seven_cnns, rho[:100_000]),
    )
    print(f"predict: {predictor_rate:,.0f} states/s; CNN-F2 at m = 2..8: {cnn_rate:,.0f} states/s; ", end="")
    print(f"ratio {predictor_rate / cnn_rate:.0f}")


if __name__ == "__main__":
    main()
