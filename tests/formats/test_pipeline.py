"""Files that are easy to misread must give the right state, or a refusal that names the cause."""

import json
import subprocess
import sys
import warnings

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import xarray as xr

import eprsteer
from eprsteer.errors import InputError
from eprsteer.formats import registry
from eprsteer.lab.read import ReadOptions, read_sample, read_states, register_reader
from eprsteer.lab.read_experiment import read_recorded
from eprsteer.states.rounding import FIT_ERROR

ROOT = 0.5**0.5
JONES = {"H": [1, 0], "V": [0, 1], "D": [ROOT, ROOT], "A": [ROOT, -ROOT]}
JONES |= {"R": [ROOT, 1j * ROOT], "L": [ROOT, -1j * ROOT]}
ENDS, BITS = {"X": "DA", "Y": "RL", "Z": "HV"}, ["00", "01", "10", "11"]
KET = np.array([0.1 + 0.3j, 0.7, -0.5j + 0.2, 0.2 + 0.2j])
RHO = 0.8 * np.outer(KET, KET.conj()) + np.diag([0.1, 0.06, 0.04, 0.032])  # 2,000 ρ gives whole counts
KET /= np.linalg.norm(KET)
KETS = {a + b: np.kron(JONES[a], JONES[b]) for a in JONES for b in JONES}
COUNTS = {name: round(2000 * (ket.conj() @ RHO @ ket).real) for name, ket in KETS.items()}
BASES = {x + y: [COUNTS[a + b] for a in ENDS[x] for b in ENDS[y]] for x in ENDS for y in ENDS}
EVENTS = [(basis, bits, n) for basis, four in BASES.items() for bits, n in zip(BITS, four, strict=True)]
TIMES = dict(zip(COUNTS, [1, 2, 4] * 12, strict=True))
GRID = np.array([[np.diag([k, 10 + j, 1, 1]) / (12 + k + j) for j in range(3)] for k in range(2)])


def format_csv(rows, header=""):
    return "\n".join([header] * bool(header) + [",".join(map(str, row)) for row in rows])


def format_kwiat(times, intensities):
    rows = [[times[s], 0, 0, n * TIMES[s], *JONES[s[0]], *JONES[s[1]]] for s, n in COUNTS.items()]
    return f"tomo_input={rows}\nintensity={list(intensities.values())}"


def write_workbook(path, **sheets):
    workbook = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        sheet.sheet_state = "hidden" if title.startswith("hidden") else "visible"
        for row in rows:
            sheet.append(list(row))
    workbook.save(path)
    return path


SHOTS = [(basis, bits) for basis, bits, n in EVENTS for _ in range(n)]
TEXTS = {
    "shots": format_csv([(*basis, *bits) for basis, bits in SHOTS], "basis_a,basis_b,outcome_a,outcome_b"),
    "numbered shots": format_csv([(k % 2000, *shot) for k, shot in enumerate(SHOTS)], "shot,basis,bitstring"),
    "signed shots": format_csv([(*b, *("+-"[int(x)] for x in o)) for b, o in SHOTS], "x,y,a,b"),
    "samples in brackets": format_csv([(s, f'"{[n, n]}"') for s, n in COUNTS.items()], "setting,counts"),
    "unequal samples": format_csv([(s, ";".join([str(n)] * (2 + TIMES[s]))) for s, n in COUNTS.items()]),
    "samples in JSON": json.dumps({s: [n] * 10 for s, n in COUNTS.items()}),
    "block labels": format_csv([(s[0] * (s[1] == "H"), s[1], n) for s, n in COUNTS.items()], "a,b,counts"),
    "register in a table": format_csv([(b, f"1 {o}", n) for b, o, n in EVENTS], "basis,outcome,counts"),
    "wide register": json.dumps(
        {b: {f"{o[0]}000{o[1]}": x for o, x in zip(BITS, n, strict=True)} for b, n in BASES.items()}
    ),
    "exchanged clbits": json.dumps(
        [
            {
                "counts": {f"{o[::-1]} {k}": x / 2 for o, x in zip(BITS, n, strict=True) for k in (0, 1)},
                "metadata": {"clbits": [2, 1], "m_idx": ["ZXY".index(x) for x in b[::-1]]},
            }
            for b, n in BASES.items()
        ]
    ),
    "tagged header": format_csv([COUNTS.values()], ",".join(f"{a}1310{b}810" for a, b in COUNTS)),
    "time and intensity": format_kwiat(TIMES, TIMES),
    "time alone": format_kwiat(TIMES, dict.fromkeys(TIMES, 1)),
    "time and intensity in JSON": json.dumps(
        {
            "data": [
                {
                    "basis": list(s),
                    "counts": [COUNTS[s] * t],
                    "integration_time": 5 * t,
                    "relative_intensity": t,
                }
                for s, t in TIMES.items()
            ]
        }
    ),
    "upper triangle": format_csv(
        [[*RHO.real[np.triu_indices(4)], *RHO.imag[np.triu_indices(4, 1)]]],
        ",".join(
            f"rho_{i + 1}{j + 1}_{x}"
            for k, x in enumerate(["re", "im"])
            for i, j in zip(*np.triu_indices(4, k), strict=True)
        ),
    ),
}
TEXTS["triangle below a row of units"] = TEXTS["upper triangle"].replace(
    "\n", "\n" + ",".join("-" * 16) + "\n"
)
TEXTS["full-width digits"] = TEXTS["upper triangle"].replace("0.", "０．")
TEXTS["grid with its labels on the right"] = format_csv(
    [[*(COUNTS[a + b] for b in JONES), a] for a in JONES], ",".join([*JONES, ""])
)


@pytest.mark.parametrize("form", TEXTS)
def test_text_forms(read, form):
    np.testing.assert_allclose(read(TEXTS[form]).rho, [RHO], atol=1e-9)


PLAIN = format_csv(COUNTS.items())
ROW = RHO.real.ravel().tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN.replace("HH,", "HH;"), "line 1: expected a label"),
        ("setting,counts\n" + PLAIN.replace("HH,", "HH,l"), "line 2: expected"),
        (
            "basis,00,01,10,11\n" + format_csv([b, *n] for b, n in BASES.items()).replace("XX", "X?"),
            "line 2: expected",
        ),
        (format_csv([ROW] * 3).replace(",", ";", 15), "line 1: expected 16 numbers"),
        (format_csv([[*ROW, *RHO.imag[np.triu_indices(4, 1)]]]), "1 rows of 22 numbers"),
        (format_csv(RHO.real) + "\n1.0e-03 *\n" + format_csv(1000 * RHO.imag), "line 5: expected 4 numbers"),
        (format_kwiat(TIMES, dict(zip(TIMES, [1, 1.1] * 18, strict=True))), "both .* vary.*--exposure"),
        (json.dumps({"counts": COUNTS, "times": [*TIMES.values()][1:]}), "times .* might hold the exposures"),
        (json.dumps({b: {"00 1": 5, "11 0": 5, "01 0": 5} for b in BASES}), r"classical bits \[0, 1, 2\]"),
        (format_csv([("ZZ", o, n) for b, o, n in EVENTS if b == "ZZ"], "basis,outcome,counts"), "one basis"),
        (format_csv([(s, COUNTS[s]) for s in ("HH", "HV", "VH", "VV")]), "one basis of nine"),
        (format_csv([(b, *BASES[b]) for b in ("XX", "YY", "ZZ")], "basis,00,01,10,11"), "3 bases of nine"),
        (format_csv([(s, n) for s, n in COUNTS.items() if s[1] not in "RL"]), "Bob has no circular basis"),
        (format_csv([(f"phi{k}", n) for k, n in enumerate(COUNTS.values())]), "labels such as 'phi0'"),
        (
            format_csv([(k, 2 * k, 900) for k in range(16)], "theta,phi,counts"),
            "no basis .* 'theta, phi, counts'",
        ),
        (format_csv([(b, n[0]) for b, n in BASES.items()], "basis,counts"), "outcomes have no names"),
        (json.dumps(dict(zip(BITS, BASES["ZZ"], strict=True))), "no basis"),
        (format_csv(np.reshape(list(COUNTS.values())[:16], (4, 4))), "counts with no labels"),
        ("0.97,0.01,0.01,0.01", "a ket of norm 1"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals_name_the_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_the_notes_name_what_was_ignored(read):
    rows = format_csv([(s, n, 9 * n, "ok") for s, n in COUNTS.items()], "setting,counts,singles,remark")
    notes = read(f"# warm\nRun 7\n{rows}\nTotal,18000").notes
    expected = (
        "column 3 (singles), column 4 (remark), line 1 (a comment), line 2 ('Run 7'), line 40 ('Total 18000')"
    )
    assert f"Ignored: {expected}." in notes
    assert (
        "Ignored: by, fit.steps (2,)."
        in read(json.dumps({"by": "me", "rho": RHO.real.tolist(), "fit": {"steps": [1, 2]}})).notes
    )


def assert_errors(sample, read, sample_count, dispersion):
    """Assert the errors of `sample_count` times the counts, with `dispersion` times the Poisson variance."""
    rows = [(s, sample_count * n, np.sqrt(dispersion * sample_count * n)) for s, n in COUNTS.items()]
    expected = read(format_csv(rows, "setting,counts,error"))
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    np.testing.assert_allclose(sample.region.covariance, expected.region.covariance, atol=1e-12)


def test_samples_that_scatter_widen_the_errors(read):
    sample = read(format_csv([(s, f"{n};{1.25 * n};{0.75 * n}") for s, n in COUNTS.items()]))
    assert_errors(sample, read, 3, np.mean(list(COUNTS.values())) / 16)


def test_error_columns_beside_a_row_of_counts_are_used(read):
    header = ",".join([*COUNTS, *(f"{name}_err" for name in COUNTS)])
    text = format_csv([[*COUNTS.values(), *(3 * np.sqrt([*COUNTS.values()]))]] * 2, header)
    assert_errors(read(text, select=1), read, 1, 9)


@pytest.mark.parametrize(
    "text",
    [
        repr(KET),
        f"Statevector({KET.tolist()},\n dims=(2, 2))",
        f"Quantum object: dims=[[2, 2], [1]], shape=(4, 1), type='ket'\nQobj data =\n{KET[:, None]}",
        f"Quantum object: dims=[[1], [2, 2]], shape=(1, 4), type='bra'\nQobj data =\n{KET[None].conj()}",
        format_csv(KET.view(float).reshape(4, 2), "re,im"),
        json.dumps({"psi": {"re": KET.real.tolist(), "im": KET.imag.tolist()}}),
    ],
)
def test_a_state_vector(read, text):
    np.testing.assert_allclose(read(text).rho, [np.outer(KET, KET.conj())], atol=1e-7)


def test_a_kets_rounding_is_kept(read):
    assert (
        read(str(KET.round(2))).region.entry_error
        >= np.abs(read(str(KET.round(2))).rho - np.outer(KET, KET.conj())).max()
        > 0
    )


@pytest.mark.parametrize(("ket", "is_exact"), [("0.8 0.1j -0.1 0.5+0.3j", True), ("0.7 0.7 0.1 -0.1", False)])
def test_a_ket_of_norm_one_is_exact_unless_rounding_could_explain_its_entanglement(read, ket, is_exact):
    assert (read(ket).region.entry_error < 0.02) == is_exact


def test_a_matrix_takes_precedence_over_a_ket(tmp_path):
    np.savez(tmp_path / "a.npz", rho=RHO, target=KET)
    np.testing.assert_array_equal(read_states(tmp_path / "a.npz"), [RHO])


def test_the_counts_beside_each_runs_matrix_are_named_as_ignored(read):
    sample = read(json.dumps({"runs": [{"rho": RHO.real.tolist(), "counts": COUNTS}] * 2}))
    np.testing.assert_array_equal(sample.rho, [RHO.real] * 2)
    assert "Ignored: runs[0] (a table), runs[1] (a table)." in sample.notes


def test_a_damaged_matrix_does_not_give_way_to_a_target(tmp_path):
    np.savez(tmp_path / "a.npz", rho=RHO * np.nan, target=RHO)
    with pytest.raises(InputError, match="several variables"):
        read_states(tmp_path / "a.npz")


def test_workbooks(tmp_path):
    path = tmp_path / "a.xlsx"
    typeset = [[str(x).replace("-", "−") for x in row] for row in RHO.imag]
    sample = read_sample(
        write_workbook(path, hidden=np.eye(4) / 4, rho=RHO.real, rho_imag=typeset, notes=[["by me"]])
    )
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-15)
    assert "Ignored: hidden (a hidden sheet), notes (a table)." in sample.notes
    np.testing.assert_array_equal(read_states(path, variable="hidden"), [np.eye(4) / 4])
    with pytest.raises(InputError, match=r"hidden \(a hidden sheet\)"):
        read_sample(write_workbook(path, hidden=RHO.real))
    upper = [[x if j > i else None for j, x in enumerate(row)] for i, row in enumerate(RHO.imag)]
    for title in ("imag", "Sheet2", "Im(rho)"):
        with pytest.raises(InputError, match="the imaginary part of real"):
            read_sample(write_workbook(path, real=RHO.real, **{title: upper}))


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_matlab_objects(tmp_path, version):
    with warnings.catch_warnings(action="ignore"):
        import matio

        log = pd.DataFrame({"setting": list(COUNTS), "counts": np.array([*COUNTS.values()], float)})
        others = {"by": np.array(["me"], np.dtypes.StringDType()), "date": np.array(["2026-03-01"], "M8[ms]")}
        matio.save_to_mat(tmp_path / "a.mat", {"rho": RHO.conj(), "log": log, **others}, version)
    np.testing.assert_array_equal(read_states(tmp_path / "a.mat"), [RHO.conj()])
    np.testing.assert_allclose(
        read_sample(tmp_path / "a.mat", ReadOptions(variable="log")).rho, [RHO], atol=1e-9
    )


def test_a_matlab_grid_is_in_matlabs_linear_order(tmp_path):
    cells, structs = np.empty((2, 3), object), np.empty((2, 3), [("rho", object)])
    for index in np.ndindex(2, 3):
        cells[index] = structs["rho"][index] = GRID[index]
    for grid in (GRID.transpose(2, 3, 0, 1), GRID, cells, structs):
        scipy.io.savemat(tmp_path / "a.mat", {"grid": grid})
        np.testing.assert_array_equal(
            read_states(tmp_path / "a.mat"), [GRID[i, j] for j in range(3) for i in range(2)]
        )


def test_an_assemblage_in_matlabs_axis_order_is_named(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"sigma": np.multiply.outer(np.eye(2) / 4, np.ones((2, 3)))})
    with pytest.raises(InputError, match=r"assemblage in MATLAB's axis order, sigma\(:,:,a,x\)"):
        read_states(tmp_path / "a.mat")


def test_a_jld2_struct(tmp_path):
    """JLD2 stores a struct as a compound scalar, with a reference for each array."""
    with h5py.File(tmp_path / "a.jld2", "w", userblock_size=512) as file:
        matrix = file.create_dataset(None, data=np.rec.fromarrays([RHO.T.real, RHO.T.imag], names="re,im"))
        file["_types/00000001"] = np.dtype([("re", float), ("im", float)])
        file["_types/data"] = matrix
        file["run"] = np.array((matrix.ref, 0.5), [("rho", h5py.ref_dtype), ("angle", float)])
    sample = read_sample(tmp_path / "a.jld2")
    np.testing.assert_array_equal(sample.rho, [RHO])
    assert "Ignored: run.angle." in sample.notes


@pytest.mark.parametrize(
    "array",
    [
        np.array([(RHO, 0.5)], [("rho", complex, (4, 4)), ("angle", float)]),
        np.rec.fromarrays([RHO.real, RHO.imag], names="real,imag"),
        np.array(list(COUNTS.items()), [("setting", "S2"), ("counts", int)]),
    ],
)
def test_structured_arrays(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.testing.assert_allclose(read_sample(tmp_path / "a.npy").rho, [RHO], atol=1e-9)


def test_an_experiment_is_read_by_the_same_pipeline(tmp_path):
    rows = [(x, a, *np.eye(3)[x], 10 + x, 20 + a, 5) for x in range(3) for a in (1, -1)]
    frame = pd.DataFrame(rows, columns=["setting", "outcome", "bx", "by", "bz", "plus", "minus", "time (s)"])
    expected = read_recorded(frame)
    assert expected.notes == ("Ignored: column 8 (time (s)).",)
    frame.set_index(["setting", "outcome"]).to_excel(tmp_path / "a.xlsx")  # with merged cells
    frame.to_json(tmp_path / "a.json", orient="records")
    for name in ("a.xlsx", "a.json"):
        np.testing.assert_array_equal(read_recorded(tmp_path / name).counts, expected.counts)
    with pytest.raises(InputError, match=r"time \(s\)\) differs between the outcomes"):
        read_recorded(frame.assign(**{"time (s)": [5, 10] * 3}))


def test_a_registered_reader_gets_the_same_interpretation(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_READERS", dict(registry._READERS))
    register_reader(".parquet")(pd.read_parquet)
    pd.DataFrame({"setting": list(COUNTS), "counts": COUNTS.values(), "by": "me"}).to_parquet(
        tmp_path / "a.parquet"
    )
    sample = read_sample(tmp_path / "a.parquet")
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    assert "Ignored: column 3 (by)." in sample.notes
    with pytest.raises(InputError, match="one extension"):
        register_reader("parquet")


def test_an_entry_point_adds_a_reader(tmp_path, monkeypatch):
    monkeypatch.setattr(registry, "_READERS", dict(registry._READERS))
    (metadata := tmp_path / "mine-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[eprsteer.readers]\nraw = numpy:fromfile\n")
    monkeypatch.syspath_prepend(tmp_path)
    RHO.tofile(tmp_path / "a.raw")
    np.testing.assert_array_equal(read_states(tmp_path / "a.raw"), [RHO])


def write_large_netcdf(path):
    import netCDF4

    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("state", 10**10)
        file.createVariable("state", "f8", ["state"], chunksizes=[1000])


def write_far_cell(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(path)


@pytest.mark.skipif(sys.platform != "linux", reason="it sets resource limits")
def test_oversized_files_are_refused_under_resource_limits(tmp_path):
    write_large_netcdf(tmp_path / "a.nc")
    write_far_cell(tmp_path / "a.xlsx")
    for index, template in enumerate(
        ["a{}b", "[1,2{}x]", "\\begin{{array}}a{}b\\end{{array}}", "{{'HH'{}1}}"]
    ):
        (tmp_path / f"{index}.txt").write_text(template.format(" " * 10**7))
    code = """
import pathlib, resource, pytest, eprsteer, eprsteer.results.migration
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (120, 120))
for path in sorted(pathlib.Path().iterdir()):
    print(pytest.raises(eprsteer.InputError, eprsteer.read_sample, path).value)
"""
    run = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    assert "expands to 80,000,000,000 bytes" in run.stdout
    assert "extends to row 1048576, column 16384" in run.stdout


BASIS = ["HH", "HV", "VH", "VV"]
REAL, IMAGINARY = RHO.real.tolist(), RHO.imag.tolist()
SPARSE = [[None, None, None, 0.2], [], [], [-0.2]]


def write_file(directory, content):
    """Write text, or a dict of worksheets."""
    if isinstance(content, str):
        (directory / "a.txt").write_text(content, encoding="utf-8")
        return directory / "a.txt"
    return write_workbook(directory / "a.xlsx", **content)


def add_labels(matrix):
    return [[None, *BASIS], *([label, *row] for label, row in zip(BASIS, matrix, strict=True))]


def format_entries(real, imaginary, indexes="0123"):
    """All real parts, and the imaginary parts of the upper triangle, under names of the given formats."""
    entries = {real.format(indexes[i], indexes[j]): RHO[i, j].real for i, j in np.ndindex(4, 4)}
    upper = [(i, j) for i, j in np.ndindex(4, 4) if i < j]
    entries |= {imaginary.format(indexes[i], indexes[j]): RHO[i, j].imag for i, j in upper}
    return format_csv([entries, entries.values()])


def build_kwiat_rows(efficiencies=(1, 1, 1, 1)):
    kets = {basis: JONES[ENDS[basis[0]][0]] + JONES[ENDS[basis[1]][0]] for basis in BASES}
    return [[1, *[9000] * 4, *np.multiply(n, efficiencies).tolist(), *kets[b]] for b, n in BASES.items()]


KWIAT = f"tomo_input = np.array({build_kwiat_rows()})\n"
KWIAT_JSON = {"data": [{"basis": list(name), "counts": [9000, 9000, n]} for name, n in COUNTS.items()]}
READABLE = {
    "German sheets": {"Imaginärteil": add_labels(IMAGINARY), "Realteil": add_labels(REAL)},
    "entries r and i": format_entries("r{}{}", "i{}{}"),
    "entries in full words": format_entries("real_{}_{}", "imaginary_{}_{}"),
    "entries with a suffix": format_entries("m{}{}_re", "m{}{}_im", "1234"),
    "entries by polarization": format_entries("re_{}_{}", "im_{}_{}", BASIS),
    "entries with one index": format_csv(
        [[f"{part}{k}" for part in ("re", "im") for k in range(16)], np.ravel([REAL, IMAGINARY])]
    ),
    "basis once per block": {
        "run": [("Basis", "Outcome", "Counts"), *((b if o == "00" else None, o, n) for b, o, n in EVENTS)]
    },
    "time once per block": {
        "run": [
            ("Basis", "Outcome", "Rate (Hz)", "Time (s)"),
            *((b, o, n / 8, 8) if o == "00" else (None, o, n / 8) for b, o, n in EVENTS),
        ]
    },
    "nested blocks": format_csv(
        [(b[0] * (o == "00" and b[1] == "X"), b[1] * (o == "00"), o, n) for b, o, n in EVENTS],
        "basis A,basis B,outcome,counts",
    ),
    "block label in the last column": {
        "run": [
            ("Counts", "Bob", "Alice"),
            *((n, s[1], s[0] if s[1] == "H" else None) for s, n in COUNTS.items()),
        ]
    },
    "shots by qubit": format_csv([(*b, *o) for b, o in SHOTS], "basis_q0,basis_q1,q0,q1"),
    "shots as strings": json.dumps({basis: [o for b, o in SHOTS if b == basis] for basis in BASES}),
    "shots as bits": json.dumps({basis: [[*map(int, o)] for b, o in SHOTS if b == basis] for basis in BASES}),
    "samples in a tuple": format_csv([(s, f'"{(n, n, n)}"') for s, n in COUNTS.items()], "setting,counts"),
    "samples between spaces": format_csv([(s, f"{n} " * 5) for s, n in COUNTS.items()], "setting,counts"),
    "samples beside their mean": format_csv(
        [(s, n, f'"{[n] * 3}"') for s, n in COUNTS.items()], "setting,mean,raw"
    ),
    "few samples in JSON": json.dumps([{"setting": s, "samples": [n] * 3} for s, n in COUNTS.items()]),
    "neutral settings": KWIAT
    + f"conf['Crosstalk'] = {np.eye(4).tolist()}\nconf['Efficiency'] = np.ones(4)\nconf['Window'] = 0  # ns\n"
    + "# conf['Window'] = 5\nconf['DoAccidentalCorrection'] = 1",
    "disabled window": KWIAT + "conf['Window'] = [1,1,1,1]\nconf['DoAccidentalCorrection'] = 'no'",
    "efficiencies": f"conf['Efficiency'] = [1, 0.5, 2, 0.25]\ntomo_input={build_kwiat_rows([1, 0.5, 2, 0.25])}",
    "neutral settings in JSON": json.dumps(
        KWIAT_JSON | {"coincidence_window": [0], "crosstalk": [np.eye(2).tolist()] * 2}
    ),
}
REFUSED = {
    "labelled imaginary sheet with blanks": (
        {"a": add_labels(REAL), "b": add_labels(SPARSE)},
        "imaginary part of a",
    ),
    "sparse imaginary sheet": ({"Sheet1": REAL, "Sheet2": SPARSE}, "imaginary part of Sheet1"),
    "one imaginary entry": ({"rho": REAL, "Im": SPARSE[:1]}, "imaginary part of rho"),
    "hidden imaginary sheet": ({"rho": REAL, "hidden": IMAGINARY}, "imaginary part of rho"),
    "empty imaginary sheet": ({"Re": REAL, "Im": []}, "Re is named as a real part"),
    "real part in JSON": (json.dumps({"rho_real": REAL}), "Add it as rho_imag"),
    "one imaginary column": (
        format_csv([[*(f"e{k}" for k in range(16)), "imag"], [*RHO.real.ravel(), 0.1]]),
        r"column 17 \(imag\) may hold imaginary parts",
    ),
    "uncached formulas": (
        {"run": [("Setting", "Counts", "gate"), *((s, n, "=2*5") for s, n in COUNTS.items())]},
        "column 3, found a formula without a saved value",
    ),
    "mistyped first row": (format_csv(COUNTS.items()).replace("HH,", "H H;"), "line 1: expected a label"),
    "flag beside shots": (
        format_csv(
            [(*shot, "no" if k == 9000 else "yes") for k, shot in enumerate(SHOTS)], "basis,outcome,valid"
        ),
        r"column 3 \(valid\) varies",
    ),
    "mistyped shot": (format_csv([*SHOTS, ("X?", "01"), *SHOTS], "basis,outcome"), "line 18002"),
    "repeated counts": (format_csv([*COUNTS.items()] * 100), "line 37: HH is also on line 1"),
    "three counts in a list": (
        json.dumps([{"setting": s, "counts": [n, 9000, 9100]} for s, n in COUNTS.items()]),
        "cannot tell which column holds the coincidences",
    ),
    "one basis in a row": ("HH,HV,VH,VV\n500,3,4,480", r"one basis of nine \(HH, HV, VH, VV\)"),
    "one basis in JSON": (
        json.dumps({"ZZ": dict(zip(BITS, BASES["ZZ"], strict=True))}),
        r"one basis of nine \(ZZ",
    ),
    "crosstalk": (
        KWIAT + f"conf['Crosstalk'] = {(0.9 * np.eye(4) + 0.025).tolist()}",
        r"conf\['Crosstalk'\] enables",
    ),
    "crosstalk as an expression": (KWIAT + "conf.NQubits = 2; conf.ctalk = measured;", "conf.ctalk enables"),
    "window": (KWIAT + "conf['Window'] = [1,1,1,1]", r"conf\['Window'\] enables"),
    "window of ones": (KWIAT + "conf['Window'] = np.ones(4)", r"conf\['Window'\] enables"),
    "counts and times without labels": (
        format_csv([(n, 1.5) for n in COUNTS.values()], "counts,time"),
        "no basis",
    ),
    "efficiency of 0": (KWIAT + "conf['Efficiency'] = [1,1,0,1]", r"conf\['Efficiency'\] enables"),
    "efficiencies in JSON": (
        json.dumps(KWIAT_JSON | {"relative_efficiency": [[1, 0.9], [0.9, 1]]}),
        "efficiency enables",
    ),
}


@pytest.mark.parametrize("form", READABLE)
def test_a_variation_gives_the_state(tmp_path, form):
    sample = read_sample(write_file(tmp_path, READABLE[form]), needs_errors=False)
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)


@pytest.mark.parametrize("form", REFUSED)
def test_a_variation_is_refused_with_its_cause(tmp_path, form):
    content, cause = REFUSED[form]
    with pytest.raises(InputError, match=cause):
        read_sample(write_file(tmp_path, content))


@pytest.mark.parametrize(
    "text",
    [
        format_csv(zip(BASIS, KET.real, KET.imag, strict=True), "basis,re,im"),
        format_csv([(BASIS[k], KET[k]) for k in (0, 3, 1, 2)], "basis,amplitude"),
        format_csv(zip(BITS, KET.real, KET.imag, strict=True), "state,re,im"),
        format_csv(zip(KET.imag, KET.real, strict=True), "im,re"),
        pd.DataFrame({"re": KET.real, "im": KET.imag}).to_csv(),
    ],
)
def test_a_ket_in_a_table(read, text):
    np.testing.assert_allclose(read(text).rho, [np.outer(KET, KET.conj())], atol=1e-12)


def test_kwiat_settings_in_a_matlab_struct(tmp_path):
    path, efficiencies = tmp_path / "a.mat", [1, 0.5, 2, 0.25]
    rows = np.array(build_kwiat_rows(efficiencies))
    scipy.io.savemat(path, {"data": rows, "conf": {"Efficiency": efficiencies, "Window": 0}})
    np.testing.assert_allclose(read_sample(path).rho, [RHO], atol=1e-9)
    scipy.io.savemat(path, {"data": rows, "conf": {"Crosstalk": 0.9 * np.eye(4) + 0.025}})
    with pytest.raises(InputError, match=r"conf\.Crosstalk enables"):
        read_sample(path, ReadOptions(variable="data"))


@pytest.mark.parametrize("stem", ["x_real", "rhoRe", "Re(rho)", "real_part", "rho_re_2"])
def test_a_real_part_needs_its_imaginary_part(tmp_path, stem):
    np.savez(path := tmp_path / f"{stem}.npz", rho_real=REAL)
    np.save(tmp_path / "other.npy", IMAGINARY)
    with pytest.raises(InputError, match=r"npz is named as a real part"):
        read_states(path, variable="rho_real")
    np.testing.assert_array_equal(read_states(path, imaginary=tmp_path / "other.npy"), [RHO])


@pytest.mark.parametrize("stem", ["realistic", "re-run", "realization_3"])
def test_other_names_do_not_denote_a_real_part(tmp_path, stem):
    np.save(tmp_path / f"{stem}.npy", REAL)
    np.testing.assert_array_equal(read_states(tmp_path / f"{stem}.npy"), [REAL])


def test_only_another_programs_netcdf_holds_fits(tmp_path):
    path, rho = tmp_path / "a.nc", (RHO + np.eye(4) * np.pi) / (1 + 4 * np.pi)
    parts = ("state", "row", "column", "complex"), rho.view(float).reshape(1, 4, 4, 2)
    foreign = xr.Dataset(
        {"rho": parts, "name": ("state", ["run"]), "power": 5.0}, attrs={"kind": "tomography"}
    )
    foreign.to_netcdf(path)
    sample = read_sample(path)
    np.testing.assert_array_equal(sample.rho, [rho])
    assert (sample.region.entry_error.item(), sample.names.item()) == (FIT_ERROR, "run")
    assert "Ignored: power." in sample.notes
    foreign.assign(rho_err=xr.full_like(foreign.rho, 0.05)).to_netcdf(path)
    assert read_sample(path).region.mean_error > 0.05
    eprsteer.save(foreign, path)
    assert read_sample(path).region.entry_error == 0
    eprsteer.classify(rho).to_netcdf(path)
    assert read_sample(path).region.entry_error == 0


def test_shots_are_tallied_in_bulk(read, forbid_row_splitting):
    frame = pd.DataFrame(SHOTS, columns=["basis", "outcome"]).assign(timestamp=lambda x: 0.37 * x.index)
    with forbid_row_splitting():
        sample = read(frame.to_csv())
    expected = read(format_csv(EVENTS, "basis,outcome,counts"))
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    np.testing.assert_allclose(sample.region.covariance, expected.region.covariance, atol=1e-12)


def test_a_long_list_of_records_keeps_its_order(read):
    rho = [(RHO + k * np.eye(4)) / (1 + 4 * k) for k in range(120)]
    records = [{"id": k, "rho": {"re": x.real.tolist(), "im": x.imag.tolist()}} for k, x in enumerate(rho)]
    sample = read(json.dumps(records))
    np.testing.assert_array_equal(sample.rho, rho)
    assert "Ignored: id." in sample.notes


def test_four_records_of_a_structured_array(tmp_path):
    rho = [RHO, RHO.conj(), np.eye(4) / 4, RHO.real]
    np.save(tmp_path / "a.npy", np.array([(x,) for x in rho], [("rho", complex, (4, 4))]))
    np.testing.assert_array_equal(read_states(tmp_path / "a.npy"), rho)
