"""Steering experiments simulated from matrices and from local models, without the library's own algebra."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import eprsteer

SIGMA = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


class Lab:
    """Probabilities and counts are arrays (cell, outcome, result); a cell is a setting and a direction of Bob's."""

    @staticmethod
    def make_werner_state(p):
        return p * np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2 + (1 - p) * np.eye(4) / 4

    @staticmethod
    def compute_probabilities(rho, alice, bob, efficiency):
        def build_projectors(direction):
            return [(np.eye(2) + sign * np.tensordot(direction, SIGMA, 1)) / 2 for sign in (1, -1)]

        def compute_cell(a, b):
            effects = [*(efficiency * each for each in build_projectors(a)), (1 - efficiency) * np.eye(2)]
            return [[np.trace(np.kron(e, f) @ rho).real for f in build_projectors(b)] for e in effects]

        return np.array(list(map(compute_cell, alice, bob, strict=True))).clip(0)

    @staticmethod
    def draw_counts(probabilities, shares, events, rng):
        flat = probabilities.reshape(len(shares), -1)
        sizes = rng.multinomial(events, shares / np.sum(shares))
        return rng.multinomial(sizes, flat / flat.sum(axis=1, keepdims=True)).reshape(probabilities.shape)

    @staticmethod
    def build_table(setting, bob, counts):
        rows = [
            (x + 1, outcome, *direction, *pair)
            for x, direction, cell in zip(setting, bob, counts, strict=True)
            for outcome, pair in zip((1, -1, 0), cell, strict=False)
        ]
        return pd.DataFrame(rows, columns=["setting", "outcome", "bx", "by", "bz", "plus", "minus"])

    @staticmethod
    def find_best_local_model(setting, bob, shares, scores, degrees=0):
        """The highest mean score of any local model, and its probabilities. Bob is misaligned in its favor."""
        best, cells = (-np.inf, None), np.arange(len(bob))
        for strategy in product(range(scores.shape[1]), repeat=max(setting) + 1):
            answers = np.array(strategy)[setting]
            weighted_scores = scores[cells, answers] * shares[:, None]
            signs, actual = np.sign(weighted_scores[:, 0] - weighted_scores[:, 1]), bob
            for _ in range(round(5 * degrees) + 20 if degrees else 1):
                gradient = (weighted_scores[:, 0] - weighted_scores[:, 1]) @ actual + 1e-30
                hidden = gradient / np.linalg.norm(gradient)
                across = signs[:, None] * (hidden - (bob @ hidden)[:, None] * bob) + 1e-30
                angles = np.minimum(np.radians(degrees), np.arccos((signs * (bob @ hidden)).clip(-1, 1)))[
                    :, None
                ]
                actual = (
                    np.cos(angles) * bob + np.sin(angles) * across / np.linalg.norm(across, axis=1)[:, None]
                )
            probabilities = np.zeros(scores.shape)
            probabilities[cells, answers] = ((1 + np.outer(actual @ hidden, [1, -1])) / 2).clip(0)
            best = max(
                best,
                (np.einsum("c,cab,cab", shares, probabilities, scores), probabilities),
                key=lambda x: x[0],
            )
        return best

    @staticmethod
    def apply_ratios(probabilities, ratios):
        """The probabilities among the detected events, if `plus` is more efficient by each cell's ratio."""
        detected = probabilities * np.column_stack([ratios, np.ones(len(ratios))])[:, None]
        return detected / detected.sum(axis=(1, 2), keepdims=True)

    @classmethod
    def make_local_models(cls, plan):
        """Local models for a plan's cells. Each uses an imperfection at its default limit, or has none."""
        setting, bob = plan.cells
        alice, equal = plan.directions[setting], np.ones(len(bob))
        alternating = np.where(setting % 2, 1.5, 1 / 1.5)
        # Hidden states on a cube's corners, each with Bob's directions misaligned toward it, look like a Werner state.
        misaligned_boundary = cls.make_werner_state(np.cos(np.arccos(3**-0.5) - np.radians(2)))
        ket = np.kron([0.6, 0.8], np.linalg.eigh(np.tensordot(bob[0], SIGMA, 1))[1][:, 1])
        best = [cls.find_best_local_model(setting, bob, plan.shares, each, 2)[1] for each in plan.scores]
        singlet = cls.compute_probabilities(cls.make_werner_state(1), alice, bob, 1 / 3)
        # Two product states on opposite corners of a cube. Each setting's block rotates them toward Bob's axis.
        corner = np.unique(setting, return_index=True)[1]
        hidden = bob[corner].sum(axis=0) / 3**0.5
        overlap = np.cos(np.arccos(np.abs(bob @ hidden)) - np.radians(2)) * np.sign(bob @ hidden)
        rotating = np.zeros(singlet.shape)
        answer = (plan.balanced_scores[:, :2] @ [1, -1] * overlap[:, None]).argmax(axis=1)
        rotating[np.arange(len(bob)), answer] = (1 + np.outer(overlap, [1, -1])) / 4
        rotating[:, :2] += rotating[:, 1::-1, ::-1].copy()
        models = {
            "a Werner state on the boundary, with loss": (
                cls.compute_probabilities(cls.make_werner_state(0.729153), alice, bob, 0.62),
                equal,
            ),
            "a pure product state": (
                cls.compute_probabilities(np.outer(ket, ket.conj()), alice, bob, 0.9),
                alternating,
            ),
            "a singlet at efficiency 1/3, ratio 1.5": (singlet, 1.5 * equal),
            "a singlet at efficiency 1/3, alternating ratios": (singlet, alternating),
            "eight hidden states, 2° off": (
                cls.compute_probabilities(misaligned_boundary, alice, bob, 1),
                equal,
            ),
            "eight hidden states, 2° off, ratio 1.5": (
                cls.compute_probabilities(misaligned_boundary, alice, bob, 1),
                1.5 * equal,
            ),
            "a source that rotates between blocks, ratio 1.5": (rotating, 1.5 * equal),
            "the best pure model, 2° off, ratio 1.5": (best[-1], 1.5 * equal),
            "two best pure models, 2° off, ratio 1/1.5": ((best[0] + best[-1]) / 2, equal / 1.5),
        }
        return {name: cls.apply_ratios(*model) for name, model in models.items()}


@pytest.fixture(scope="session")
def lab():
    return Lab


@pytest.fixture(scope="session")
def planned():
    return eprsteer.plan(Lab.make_werner_state(0.95), 0.62, 3)


@pytest.fixture(scope="session")
def ideal_planned():
    return eprsteer.plan(Lab.make_werner_state(0.95), 0.62, 3, misalignment=0, detector_ratio=1)
