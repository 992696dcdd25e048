"""Qudit matrices in files, through `classify` and the commands."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from typer.testing import CliRunner

import eprsteer
from eprsteer.cli.main import app
from eprsteer.formats.options import ReadOptions
from eprsteer.lab.qudit_input import read_any_sample

PHASES = np.kron(np.ones(3), np.exp(1j * np.arange(3)))
RHO = PHASES[:, None] * eprsteer.make_state("isotropic", p=0.97, d=3) * PHASES.conj()
LABELS = [f"|{a}{b}>" for a in range(3) for b in range(3)]
pytestmark = pytest.mark.xdist_group("qudits")


def write_parts(path):
    np.savetxt(path, RHO.real)
    np.savetxt(path.with_name("rho_imag.txt"), RHO.imag)


WRITERS = {
    "rho.npy": lambda path: np.save(path, RHO),
    "stack.npy": lambda path: np.save(path, [RHO, RHO]),
    "parts.npz": lambda path: np.savez(path, rho_real=RHO.real, rho_imag=RHO.imag, power=np.arange(7)),
    "stack.mat": lambda path: savemat(path, {"rho": np.dstack([RHO, RHO])}),
    "rho.txt": lambda path: np.savetxt(path, RHO, header="a title"),
    "stack.txt": lambda path: np.savetxt(path, np.vstack([RHO, RHO])),
    "printed.txt": lambda path: path.write_text(str(RHO)),
    "rho_real.txt": write_parts,
    "indexed.csv": lambda path: pd.DataFrame(RHO).to_csv(path),
    "labelled.csv": lambda path: pd.DataFrame(RHO, LABELS, LABELS).to_csv(path),
    "parts.json": lambda path: path.write_text(
        json.dumps({"real": RHO.real.tolist(), "imag": RHO.imag.tolist()})
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_matrix(tmp_path, name):
    WRITERS[name](tmp_path / name)
    estimate = read_any_sample(tmp_path / name, ReadOptions(), None).estimate
    np.testing.assert_allclose(estimate.measured, [RHO] * (2 if "stack" in name else 1), atol=1e-7)
    assert (estimate.dims, estimate.rounding[0]) == ((3, 3), 0.01)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("six.npy", lambda path: np.save(path, np.eye(6) / 6), "6×6 matrix are ambiguous"),
        ("eight.txt", lambda path: np.savetxt(path, np.eye(8) / 8), "8×8 matrix are ambiguous"),
        ("sixteen.npy", lambda path: np.save(path, np.eye(16) / 16), "16×16 matrix are ambiguous"),
        ("rho_real.txt", lambda path: np.savetxt(path, RHO.real), "imaginary part may be missing"),
        (
            "parts.npz",
            lambda path: np.savez(path, a=RHO.real, b=RHO.imag),
            "imaginary part may be missing, or be b",
        ),
        ("two.npz", lambda path: np.savez(path, fit=RHO, target=RHO), "several variables"),
        ("errors.npz", lambda path: np.savez(path, rho=RHO, rho_err=np.full((9, 9), 0.1)), "--uncertainty"),
    ],
)
def test_a_doubtful_file_is_refused_by_name(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(eprsteer.InputError, match=message):
        eprsteer.classify(tmp_path / name)


def test_another_order_of_the_basis_is_refused(tmp_path):
    pd.DataFrame(RHO, LABELS, LABELS).iloc[::-1, ::-1].to_csv(tmp_path / "rho.csv")
    with pytest.raises(eprsteer.InputError, match="must be in the order"):
        eprsteer.classify(tmp_path / "rho.csv", dims=(3, 3))


def test_the_right_factor_may_be_alices(tmp_path):
    np.save(tmp_path / "ket.npy", np.kron([0, 1, 0], [1, 0]))
    estimate = read_any_sample(tmp_path / "ket.npy", ReadOptions(reverse_qubits=True), (2, 3)).estimate
    np.testing.assert_array_equal(estimate.measured[0], np.diag(np.kron([1, 0], [0, 1, 0])))


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_check_and_verify(tmp_path):
    np.save(source := tmp_path / "rho.npy", [RHO, np.eye(9) / 9])
    for _ in range(2):  # it may replace its own outputs
        output = run_command(
            "check", source, "--exact", "--out", tmp_path / "a.nc", "--out", tmp_path / "a.csv"
        ).output
    assert "State 0, Bob to Alice: steerable, with 2 settings" in output
    assert "State 1, Alice to Bob: unsteerable, for all POVMs" in output
    assert pd.read_csv(tmp_path / "a.csv").verdict.tolist() == ["steerable"] * 2 + ["unsteerable"] * 2
    assert run_command("verify", tmp_path / "a.nc").exit_code == 0
    result = eprsteer.load(tmp_path / "a.nc")
    eprsteer.save(result.assign(margin=2 * result.margin), tmp_path / "b.nc")
    assert "FAILED: state 1: margin (Bob steering)" in run_command("verify", tmp_path / "b.nc").output


def test_a_stored_result_keeps_its_dimensions_and_errors(tmp_path):
    result = eprsteer.classify(np.eye(6) / 6, 0.1, dims=(2, 3), steerer="bob")
    eprsteer.save(result, tmp_path / "result.nc")
    for uncertainty in (None, 0):
        estimate = read_any_sample(
            tmp_path / "result.nc", ReadOptions(uncertainty=uncertainty), None
        ).estimate
        assert (estimate.dims, estimate.stated.tolist()) == ((2, 3), [0.1])
    assert eprsteer.classify(tmp_path / "result.nc", 0).verdict.item() == result.verdict.item() == "undecided"


def test_check_with_unequal_dimensions(tmp_path):
    np.savetxt(source := tmp_path / "ket.txt", np.eye(2, 3).ravel() / 2**0.5)
    records = json.loads(run_command("check", source, "--dims", 2, 3, "--json").output)
    assert [(each["steerer"], each["verdict"]) for each in records] == [
        ("alice", "steerable"),
        ("bob", "steerable"),
    ]
    with pytest.raises(eprsteer.InputError, match="--prove is for two qubits"):
        run_command("check", source, "--dims", 2, 3, "--prove")
