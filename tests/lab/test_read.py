import pickle
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io
import scipy.sparse

from eprsteer.errors import InputError
from eprsteer.formats.limits import MAX_ARRAY_BYTES, MAX_TEXT_BYTES
from eprsteer.lab.classify import classify
from eprsteer.lab.read import ReadOptions, read_sample, read_states
from eprsteer.states.ensembles import draw_states

BASES = ("HV", "DA", "RL")
ALL_SETTINGS = [a + b for x in BASES for y in BASES for a in x for b in y]
BATCH = draw_states("ginibre", 6, np.random.default_rng(5))
LAST = np.moveaxis(BATCH, 0, 2)


def save_arrays(directory, name, array=None, **arrays):
    path = directory / name
    if name.endswith(".npy"):
        np.save(path, array)
    elif name.endswith(".h5"):
        with h5py.File(path, "w") as file:
            file.update(arrays)
    elif name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for title, rows in arrays.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(list(row))
        book.save(path)
    elif name.endswith(".npz"):
        np.savez_compressed(path, **arrays)
    else:
        scipy.io.savemat(path, arrays)
    return path


def make_cell_array(matrices):
    array = np.empty(len(matrices), object)
    array[:] = list(matrices)
    return array


@pytest.mark.parametrize(
    "array",
    [
        BATCH,
        LAST,
        np.asfortranarray(BATCH),
        BATCH.astype(">c16"),
        BATCH.reshape(2, 3, 4, 4),
        BATCH.reshape(6, 16),
        BATCH.reshape(6, 16).T,
        BATCH.view(float).reshape(6, 4, 4, 2),
    ],
)
def test_npy_layouts(tmp_path, array):
    rho = read_states(save_arrays(tmp_path, "rho.npy", array))
    np.testing.assert_array_equal(rho, BATCH)
    assert type(rho) is np.ndarray and rho.flags.writeable


@pytest.mark.parametrize(
    ("name", "arrays"),
    [
        ("a.npz", {"rho": BATCH, "angles": np.arange(16.0), "errors": np.full((6, 4, 4), 0.01), "by": "me"}),
        ("a.npz", {"rho_real": BATCH.real, "rho_imag": BATCH.imag, "settings": np.array({"a": 1})}),
        ("a.mat", {"rho": LAST, "dim": 4}),
        ("a.mat", {"rho": LAST.reshape(16, 6, order="F")}),
        ("a.mat", {"run": {"rho": LAST, "by": "me"}}),
        ("a.mat", {"rho": make_cell_array(BATCH)}),
        ("a.mat", {"runs": np.array([(rho, 7) for rho in BATCH], [("rho", "O"), ("angle", "O")])}),
        ("a.mat", {"rho": np.stack([LAST.real, LAST.imag], axis=2)}),
        ("a.npz", {"rho": np.stack([BATCH.real, BATCH.imag])}),
        ("a.npz", {"rho": BATCH.real, "rho_imag": BATCH.imag}),
        ("a.h5", {"run/1/rho": BATCH, "run/angles": np.arange(16.0), "by": "me", "empty": np.empty(0)}),
        ("a.h5", {"rho/re": BATCH.real, "rho/im": BATCH.imag, "outside": h5py.ExternalLink("b.h5", "/")}),
        (
            "a.xlsx",
            {
                "notes": [["by me", 3]],
                "data": [[None, "run 7"], *([None, *row] for row in BATCH.view(float).reshape(-1, 8))],
            },
        ),
        ("a.xlsx", {"Im": BATCH.imag.reshape(-1, 4), "Re": BATCH.real.reshape(-1, 4)}),
    ],
)
def test_the_only_variable_with_states_is_found(tmp_path, name, arrays):
    np.testing.assert_allclose(read_states(save_arrays(tmp_path, name, **arrays)), BATCH, atol=1e-15)


def test_matlabs_reshape_keeps_alice_on_the_left(tmp_path):
    path = save_arrays(tmp_path, "a.mat", rho=BATCH[0].reshape(2, 2, 2, 2, order="F"))
    np.testing.assert_array_equal(read_states(path), BATCH[:1])


def test_matlabs_hdf5_format(tmp_path):
    """As -v7.3 writes it: behind a header, with the axes reversed, and with references for a struct array."""

    def to_matlab_records(array):
        return np.rec.fromarrays([array.T.real, array.T.imag], names="real,imag")

    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["stack"] = to_matlab_records(LAST)
        references = [
            file.create_dataset(f"#refs#/{k}", data=to_matlab_records(rho)).ref for k, rho in enumerate(BATCH)
        ]
        file["runs/rho"] = np.array(references, h5py.ref_dtype)[:, None]
    with (tmp_path / "a.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    with pytest.raises(InputError, match=r"runs.rho \(24, 4\), stack \(4, 4, 6\)"):
        read_states(tmp_path / "a.mat")
    for variable in ("stack", "runs.rho"):
        np.testing.assert_array_equal(read_states(tmp_path / "a.mat", variable=variable), BATCH)


def test_a_sheet_and_its_column_can_be_chosen(tmp_path, probabilities):
    first, second = (
        zip(ALL_SETTINGS, [5] * 36, 1e4 * each, strict=True) for each in probabilities(BATCH[:2])
    )
    path = save_arrays(tmp_path, "a.xlsx", monday=[["setting", "c1", "c2"], *first], tuesday=second)
    with pytest.raises(InputError, match=r"monday .*tuesday .*--variable"):
        read_sample(path)
    np.testing.assert_allclose(read_sample(path, ReadOptions(variable="monday:c2")).rho, BATCH[:1], atol=1e-9)


def test_an_imaginary_slice_is_joined_and_a_slice_of_errors_is_not(tmp_path):
    np.testing.assert_array_equal(
        read_states(save_arrays(tmp_path, "a.npy", [BATCH[0].real, BATCH[0].imag])), BATCH[:1]
    )
    assert len(read_states(save_arrays(tmp_path, "b.npy", [BATCH[0].real, np.full((4, 4), 1e-5)]))) == 2


def test_a_sparse_matrix(tmp_path):
    path = save_arrays(tmp_path, "a.mat", rho=scipy.sparse.csc_matrix(BATCH[0]))
    np.testing.assert_array_equal(read_states(path), BATCH[:1])


@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_several_variables_need_the_option(tmp_path, name):
    path = save_arrays(tmp_path, name, fit=BATCH[0], target=BATCH[1])
    with pytest.raises(InputError, match=r"fit \(4, 4\), target \(4, 4\).*--variable"):
        read_states(path)
    with pytest.raises(InputError, match="choose from fit, target"):
        read_states(path, variable="rho")
    np.testing.assert_array_equal(read_states(path, variable="target"), BATCH[1:2])


def test_four_states_need_the_axis(tmp_path):
    path = save_arrays(tmp_path, "a.npy", LAST[..., :4])
    with pytest.raises(InputError, match="--state-axis"):
        read_states(path)
    np.testing.assert_array_equal(read_states(path, state_axis="last"), BATCH[:4])


def test_imaginary_parts_are_found_or_named(tmp_path):
    np.savetxt(tmp_path / "Re_rho.txt", BATCH[0].real)
    np.savetxt(tmp_path / "other.txt", BATCH[0].imag)
    with pytest.raises(InputError, match=r"named as a real part.*Imag_rho\.txt.*--imaginary"):
        read_sample(tmp_path / "Re_rho.txt")
    np.testing.assert_array_equal(
        read_states(tmp_path / "Re_rho.txt", imaginary=tmp_path / "other.txt"), BATCH[:1]
    )
    (tmp_path / "other.txt").rename(tmp_path / "Im_rho.txt")
    np.testing.assert_array_equal(read_states(tmp_path / "Re_rho.txt"), BATCH[:1])
    with pytest.raises(InputError, match="6 imaginary parts for 1"):
        read_states(tmp_path / "Re_rho.txt", imaginary=save_arrays(tmp_path, "a.npy", BATCH.imag))


def test_selection(tmp_path):
    path = save_arrays(tmp_path, "a.npy", BATCH)
    sample = read_sample(path, ReadOptions(select="1,4:", uncertainty=0.01))[1:]
    assert sample.index.tolist() == [4, 5]
    assert sample.uncertainty.stated.tolist() == [0.01, 0.01]
    np.testing.assert_array_equal(sample.rho, BATCH[4:])
    for selection in ("6", "3:3", "-1", "a", ""):
        with pytest.raises(InputError, match="selection"):
            read_states(path, select=selection)


def test_reversing_qubits_equals_reversing_the_labels(tmp_path, simulated_counts):
    counts = simulated_counts(BATCH[0], 100, np.random.default_rng(0))[0]
    for name, step in (("a.csv", 1), ("b.csv", -1)):
        rows = (f"{setting[::step]},{count}" for setting, count in zip(ALL_SETTINGS, counts, strict=True))
        (tmp_path / name).write_text("\n".join(rows))
    plain = read_sample(tmp_path / "a.csv")
    reversed_twice = read_sample(tmp_path / "b.csv", ReadOptions(reverse_qubits=True))
    np.testing.assert_allclose(reversed_twice.rho, plain.rho, atol=1e-14)
    np.testing.assert_allclose(
        reversed_twice.uncertainty.covariance, plain.uncertainty.covariance, atol=1e-14
    )
    np.testing.assert_allclose(
        read_sample(tmp_path / "a.csv", ReadOptions(handedness="H-iV")).rho, plain.rho.conj(), atol=1e-14
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([Trap(tmp_path / "sprung")])
    (tmp_path / "b.npy").write_bytes(pickle.dumps(trap))
    for path in (save_arrays(tmp_path, "a.npy", trap), save_arrays(tmp_path, "a.npz", rho=trap)):
        with pytest.raises(InputError, match="pickled"):
            read_states(path)
    with pytest.raises(InputError, match="not a readable"):
        read_states(tmp_path / "b.npy")
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.eye(3), r"shape \(3, 3\)"),
        (np.empty((0, 4, 4)), r"shape \(0, 4, 4\)"),
        (np.arange(36).reshape(6, 6), "counts with no labels"),
        (np.array("text"), "no numeric array"),
        (np.where(np.arange(6)[:, None, None] == 2, np.nan, BATCH), "state 2 is not finite"),
    ],
)
def test_bad_arrays(tmp_path, array, cause):
    with pytest.raises(InputError, match=f"a.npy: .*{cause}"):
        read_states(save_arrays(tmp_path, "a.npy", array))


@pytest.mark.parametrize("name", ["a.npy", "a.npz", "a.mat", "a.h5", "a.xlsx"])
@pytest.mark.parametrize("kept", [0, 20, 700])
def test_truncated_files(tmp_path, name, kept):
    path = save_arrays(tmp_path, name, BATCH, rho=BATCH.real.reshape(-1, 4))
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(InputError, match="not a readable"):
        read_states(path)


@pytest.mark.parametrize(("name", "limit"), [("a.csv", MAX_TEXT_BYTES), ("a.npy", MAX_ARRAY_BYTES)])
def test_size_limits(tmp_path, name, limit):
    with (tmp_path / name).open("wb") as file:
        file.truncate(limit + 1)
    with pytest.raises(InputError, match=f"holds {limit + 1:,} bytes, and the limit .* is {limit:,}"):
        read_states(tmp_path / name)


def test_bad_paths(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        read_states(tmp_path / "missing.npy")
    with pytest.raises(InputError, match="not a file"):
        read_states(tmp_path)


def test_published_files_agree_with_each_other(outside_data):
    lab = outside_data / "lab"
    np.testing.assert_array_equal(read_states(lab / "jkmw_python.txt"), read_states(lab / "jkmw_julia.txt"))
    printed = read_states(lab / "rigetti_printed.txt")
    np.testing.assert_allclose(read_sample(lab / "rigetti_paulis.csv").rho, printed, atol=8e-4)
    linear = read_sample(lab / "jkmw_counts.csv", ReadOptions(handedness="H-iV")).rho
    assert np.linalg.eigvalsh(linear)[0, 0] == pytest.approx(-0.065, abs=1e-3)
    assert np.abs(linear - read_states(lab / "jkmw_python.txt")).max() < 0.05


@pytest.mark.parametrize(
    ("name", "variable", "ket", "low", "high"),
    [
        ("lab/twin_photons.csv", None, [1, 0, 0, 1], 0.995, 0.997),
        ("lab/hmc_phi_plus.csv", "C4", [1, 0, 0, 1], 0.95, 1),
        ("lab/hmc_hv.csv", "C4", [0, 1, 0, 0], 0.96, 1),
    ],
)
def test_published_counts_give_their_authors_states(outside_data, name, variable, ket, low, high):
    fit = read_sample(outside_data / name, ReadOptions(variable=variable)).fit[0]
    assert low < (ket @ fit @ ket).real / np.dot(ket, ket) < high


def test_a_workbooks_numbers_have_no_separators_but_its_text_may(tmp_path):
    assert (
        len(read_sample(save_arrays(tmp_path, "a.xlsx", counts=[(name, 2.125) for name in ALL_SETTINGS])))
        == 1
    )
    with pytest.raises(InputError, match=r"row 1: 2.125 could have a thousands separator"):
        read_sample(save_arrays(tmp_path, "a.xlsx", counts=[(name, "2.125") for name in ALL_SETTINGS]))


@pytest.mark.parametrize("name", ["rho_err", "errors"])
@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 2, 0)])
def test_an_array_of_errors_beside_the_states_counts(tmp_path, name, axes):
    errors = np.multiply.outer(np.arange(1, 7) / 100, np.eye(4))
    path = save_arrays(tmp_path, "a.npz", rho=BATCH.transpose(axes), **{name: errors.transpose(axes)})
    np.testing.assert_allclose(read_sample(path).region.mean_error, np.sqrt(8) * np.arange(1, 7) / 100)


def test_counts_that_were_read_without_their_errors_get_no_verdict():
    sample = read_sample(Path(__file__).parents[2] / "resources/examples/counts.csv", needs_errors=False)
    with pytest.raises(InputError, match="without its errors"):
        classify(sample, 0.001)
