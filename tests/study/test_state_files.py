"""A user's file as a data set: its states, its label column, its split and its audit."""

import json

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io
import xarray as xr

import eprsteer
from eprsteer.lab.read import ReadOptions, iterate_samples
from eprsteer.learn.classes import STEERING_CLASSES
from eprsteer.learn.folds import TEST_FOLD, select_nested_subset
from eprsteer.learn.splitting import EXCLUDED, assign_state_folds, compute_state_keys
from eprsteer.results.netcdf import build_states_variable, extract_states
from eprsteer.states.batch import swap_qubits
from eprsteer.states.ensembles import draw_states
from eprsteer.study.state_files import iterate_states, parse_labels, read_labels

STATES = draw_states("ginibre", 30, np.random.default_rng(0))
LABELS = np.random.default_rng(1).random(30) < 0.4


def make_table(states=STATES):
    parts = {"re": states.real, "im": states.imag}
    return pd.DataFrame({f"{k}{i}{j}": x[:, i, j] for k, x in parts.items() for i, j in np.ndindex(4, 4)})


def write_hdf5(path):
    with h5py.File(path, "w") as file:
        file["data/rho"], file["data/y"] = STATES, LABELS


def write_records(path):
    records = [
        {"rho_real": rho.real.tolist(), "rho_imag": rho.imag.tolist(), "y": bool(label)}
        for rho, label in zip(STATES, LABELS, strict=True)
    ]
    path.write_text(json.dumps(records))


WRITERS = {
    "last.csv": lambda path: make_table().assign(y=LABELS).to_csv(path),
    "first.csv": lambda path: make_table().assign(y=1 * LABELS).set_index("y").to_csv(path),
    "r.csv": lambda path: make_table().assign(y=1 * LABELS).to_csv(path, index_label=False),
    "european.csv": lambda path: make_table().assign(y=1.0 * LABELS).to_csv(path, sep=";", decimal=","),
    "words.tsv": lambda path: (
        make_table()
        .assign(y=np.where(LABELS, "Steerable", "non-steerable"))
        .to_csv(path, sep="\t", index=False)
    ),
    "numpy.txt": lambda path: np.savetxt(
        path, make_table().assign(y=1 * LABELS), header=" ".join([*make_table(), "y"])
    ),
    "book.xlsx": lambda path: make_table().assign(y=LABELS).to_excel(path, index=False),
    "arrays.npz": lambda path: np.savez(path, rho=STATES, y=LABELS),
    "matlab.mat": lambda path: scipy.io.savemat(path, {"rho": np.moveaxis(STATES, 0, 2), "y": 1.0 * LABELS}),
    "groups.h5": write_hdf5,
    "records.json": write_records,
    "study.nc": lambda path: eprsteer.save(
        xr.Dataset({"rho": build_states_variable(STATES), "y": ("state", LABELS)}), path
    ),
}


def read_dataset(path, **options):
    labels = read_labels(path, ReadOptions(**options), "y", False, None)
    return xr.concat(iterate_states(path, ReadOptions(**options), labels), "state")


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_states_with_their_labels(name, tmp_path):
    WRITERS[name](tmp_path / name)
    dataset = read_dataset(tmp_path / name, select="3:")
    np.testing.assert_allclose(extract_states(dataset), STATES[3:], atol=1e-14)
    assert dataset.steerable.values.tolist() == LABELS[3:].tolist()
    assert dataset.source_row.values.tolist() == list(range(3, 30))


def test_a_long_table_keeps_labels_aligned_across_comments(tmp_path):
    labels = np.tile(LABELS, 80)
    lines = make_table(np.tile(STATES, (80, 1, 1))).assign(y=labels).to_csv(index=False).splitlines()
    (tmp_path / "long.csv").write_text("\n".join([*lines[:900], "", "# second run", *lines[900:]]))
    assert (read_dataset(tmp_path / "long.csv").steerable.values == labels).all()


def test_rounded_matrices_become_exact_states(tmp_path):
    pure = draw_states("rank1", 30, np.random.default_rng(0))
    make_table(pure).round(3).assign(y=LABELS).to_csv(tmp_path / "rounded.csv")
    rho = extract_states(read_dataset(tmp_path / "rounded.csv"))
    assert np.linalg.eigvalsh(rho).min() > -1e-14 and np.abs(rho - pure).max() < 2e-3


def test_chunks_of_a_mapped_file_equal_the_whole(tmp_path):
    np.save(tmp_path / "states.npy", STATES)
    chunks = list(iterate_samples(tmp_path / "states.npy", ReadOptions(select="2:", reverse_qubits=True), 8))
    assert [len(chunk) for chunk in chunks] == [8, 8, 8, 4]
    np.testing.assert_array_equal(np.concatenate([chunk.rho for chunk in chunks]), swap_qubits(STATES[2:]))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"label": LABELS}, "no column or variable 'y'; found rho, label"),
        ({"y": LABELS[:-1]}, "one value for each of 30 states"),
        ({"y": 1 - 2 * LABELS}, "holds '-1', '1'.*steerable_value"),
        ({"y": np.where(np.arange(30) == 7, np.nan, LABELS)}, "state 7 has the label 'nan'"),
        (
            {"y": LABELS, "rho": STATES * np.where(np.arange(30) == 9, 2, 1)[:, None, None]},
            "state 9 .*trace is 2",
        ),
    ],
)
def test_mistakes_are_named(arrays, message, tmp_path):
    np.savez(tmp_path / "mine.npz", **{"rho": STATES} | arrays)
    with pytest.raises(eprsteer.InputError, match=rf"mine\.npz: .*{message}"):
        read_dataset(tmp_path / "mine.npz")


def test_other_codings_are_stated():
    assert parse_labels(np.array([-1.0, 1, -1]), False, "-1").steerable.values.tolist() == [True, False, True]
    assert parse_labels(np.array(["One-way", "CHSH"]), True, None).level.values.tolist() == [
        "one_way",
        "chsh",
    ]
    with pytest.raises(eprsteer.InputError, match="expected -1 and one other value"):
        parse_labels(np.array([-1, 0, 1]), False, "-1")


def test_the_split_keeps_all_rows_and_each_state_in_one_fold():
    rng = np.random.default_rng(2)
    states = rng.integers(200, size=1000)
    labels = (states < 50) ^ (rng.random(1000) < 0.02)  # some states have both labels
    rho = draw_states("ginibre", 200, rng).astype(np.complex64)[states] + 1e-16 * rng.random((1000, 4, 4))
    folds = assign_state_folds(labels, compute_state_keys(rho), STEERING_CLASSES, None, rng)
    table = pd.DataFrame({"state": states, "fold": folds, "label": labels})
    assert EXCLUDED not in folds and (table.groupby("state").fold.nunique() == 1).all()
    assert (table.fold == TEST_FOLD).groupby(labels).mean().between(0.12, 0.28).all()


def test_the_cap_applies_to_each_class_separately():
    labels = np.arange(300) < 40
    folds = assign_state_folds(labels, np.arange(300), STEERING_CLASSES, 100, np.random.default_rng(0))
    counts = pd.crosstab(labels, folds).drop(columns=EXCLUDED)
    assert counts.to_numpy().tolist() == [[20] * 5, [8] * 5]


def test_learning_curve_subsets_are_nested_and_stratified():
    labels = np.arange(1000) < 200
    small, large = (select_nested_subset(labels, count, np.random.default_rng(0)) for count in (50, 300))
    assert {*small} < {*large} and (labels[small].sum(), labels[large].sum(), len(large)) == (10, 60, 300)
    with pytest.raises(eprsteer.InputError, match="has 1000 training rows"):
        select_nested_subset(labels, 1001, np.random.default_rng(0))
