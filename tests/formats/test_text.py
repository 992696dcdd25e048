"""Each form of text is written here by the program that makes it, or typed as that program prints it."""

import contextlib
import io
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eprsteer.errors import InputError
from eprsteer.lab.read import read_sample, read_states
from eprsteer.states.ensembles import draw_states

BATCH = draw_states("ginibre", 5, np.random.default_rng(1)).round(4)
RHO = BATCH[0]
TYPED = np.array([[0.5, 0, 0, -0.375j], [0, 0, 0, 0], [0, 0, 0, 0], [0.375j, 0, 0, 0.5]])
BASIS = ["HH", "HV", "VH", "VV"]


def parse_text(text):
    with tempfile.TemporaryDirectory() as directory:
        (path := Path(directory, "data.txt")).write_bytes(text.encode())
        return read_sample(path)


def format_latex(rho, entry=lambda z: f"{z:.4f}".replace("j", "i"), kind="pmatrix"):
    return f"\\begin{{{kind}}}\n" + format_table(rho, entry, " & ", " \\\\\n") + f"\n\\end{{{kind}}}"


def format_table(array, entry=str, delimiter=",", end="\n"):
    return end.join(delimiter.join(entry(value) for value in row) for row in array.tolist())


def format_with_savetxt(array, **options):
    text = io.StringIO()
    np.savetxt(text, array, **options)
    return text.getvalue()


def make_spaced_formatter(unit):
    return lambda z: f"{z.real:.4f} {'-' if z.imag < 0 else '+'} {abs(z.imag):.4f}{unit}"


def format_decimal_comma(z):
    return f"{z:.4f}".replace(".", ",").replace("j", "i")


def stack_parts(rho):
    return np.hstack([rho.real.reshape(len(rho), -1), rho.imag.reshape(len(rho), -1)])


ONE = {
    "numpy print": str(RHO),
    "numpy repr": "In [3]: rho\nOut[3]:\n" + repr(RHO),
    "numpy wrapped": np.array2string(RHO, max_line_width=40),
    "numpy flat": repr(RHO.ravel()),
    "numpy single": repr(RHO.astype(np.complex64)),
    "list": str(RHO.tolist()),
    "json parts": json.dumps({"real": RHO.real.tolist(), "imag": RHO.imag.tolist()}, indent=2),
    "json pairs": json.dumps(RHO.view(float).reshape(4, 4, 2).tolist()),
    "qutip 5": "Quantum object: dims=[[2, 2], [2, 2]], shape=(4, 4), type='oper', dtype=Dense, isherm=True\n"
    f"Qobj data =\n{RHO}",
    "qutip 4": f"Quantum object: dims = [[2, 2], [2, 2]], shape = (4, 4), type = oper\nQobj data =\n{RHO}",
    "qiskit": f"DensityMatrix({np.array2string(RHO, separator=', ')},\n dims=(2, 2))",
    "savetxt": format_with_savetxt(RHO),
    "old savetxt": format_table(RHO, lambda z: f" ({z.real:.5e}+{z.imag:.5e}j)", " "),
    "savetxt with header": format_with_savetxt(RHO, delimiter=",", header="run 3 [2 4 1 5]\n1 2 3 4 5"),
    "savetxt pairs": format_with_savetxt(RHO.view(float)),
    "savetxt column": format_with_savetxt(RHO.ravel()),
    "side by side": format_with_savetxt(stack_parts(RHO)),
    "two blocks": f"Real part\n{format_with_savetxt(RHO.real)}\nImaginary part\n{format_with_savetxt(RHO.imag)}",
    "matlab": ">> rho\n\nrho =\n\n   " + format_table(RHO, make_spaced_formatter("i"), "   ", "\n   "),
    "matlab wrapped": "rho =\n\n  Columns 1 through 3\n\n"
    f"{format_table(RHO[:, :3], make_spaced_formatter('i'), '  ')}\n\n"
    f"  Column 4\n\n{format_table(RHO[:, 3:], make_spaced_formatter('i'))}\n",
    "mat2str": "[" + format_table(RHO, lambda z: f"{z:.4f}".replace("j", "i"), " ", ";") + "]",
    "julia display": "4×4 Hermitian{ComplexF64, Matrix{ComplexF64}}:\n "
    + format_table(RHO, lambda z: f"{z:.4f}".replace("j", "im"), "  "),
    "julia print": "ComplexF64[" + format_table(RHO, make_spaced_formatter("im"), " ", "; ") + "]",
    "mathematica": "Out[7]= {{" + format_table(RHO, make_spaced_formatter(" I"), ", ", "},\n {") + "}}",
    "mathematica export": format_table(RHO, make_spaced_formatter("*I"), "\t"),
    "pandas": pd.DataFrame(RHO).to_csv(),
    "pandas header": pd.DataFrame(RHO).to_csv(index=False),
    "pandas labels": pd.DataFrame(RHO, BASIS, BASIS).to_csv(sep="\t"),
    "another order": pd.DataFrame(RHO, BASIS, BASIS).iloc[[0, 2, 1, 3], ::-1].to_csv(index_label=False),
    "colours": f"\x1b[31mOut:\x1b[0m\n{RHO}",
    "form feed": f"\x0c\n{format_with_savetxt(RHO)}",
    "stray return": '"a\rb",c\n' + format_table(RHO),
    "binary labels": pd.DataFrame(RHO, *[["00", "01", "10", "11"]] * 2).to_csv(),
    "semicolons": "sep=;\nZustand 3;;;\n;;;\n" + format_table(RHO, format_decimal_comma, ";", ";\n"),
    "tabs": format_table(RHO, format_decimal_comma, "\t"),
    "spaces": format_table(RHO, format_decimal_comma, " "),
    "quoted": format_table(RHO, lambda z: f'"{format_decimal_comma(z)}"'),
    "qutip wrapped": "Qobj data =\n"
    + np.array2string(RHO, max_line_width=45, formatter={"all": lambda z: f"{z.real:.4f}  {z.imag:+.4e}j"}),
    "imaginary first": f"Im\n{format_with_savetxt(RHO.imag)}\nRe\n{format_with_savetxt(RHO.real)}",
    "json with more": json.dumps(
        {"n": [1, 2], "rho": {"im": RHO.imag.tolist(), "re": RHO.real.tolist()}, "purity": 0.4}
    ),
    "json short names": json.dumps({"rho_i": RHO.imag.tolist(), "rho_r": RHO.real.tolist()}),
    "latex of qutip": format_latex(RHO, str, "array").replace("{array}", "{array}{*{11}c}", 1),
    "below a dict": "Settings: {'shots': 1000, 'backend': <Fake>}\n" + str(RHO),
    "json objects": json.dumps({"rho": [[{"imag": z.imag, "real": z.real} for z in row] for row in RHO]}),
    "json strings": json.dumps({"dims": [[2, 2], [2, 2]], "data": RHO.astype(str).tolist()}),
    "json bare strings": json.dumps(RHO.astype(str).tolist()),
    "printed dict": str({"rho": RHO, "fidelity": np.float64(0.3)}),
    "latex": "% fit 3\n\\begin{equation}\\rho_{12} = " + format_latex(RHO) + "\\end{equation}",
    "latex of sympy": "\\left[" + format_latex(RHO, make_spaced_formatter(" i"), "matrix") + "\\right]",
    "latex with i first": format_latex(
        RHO, lambda z: f"{z.real}{'+-'[z.imag < 0]}\\mathrm{{i}}\\,{abs(z.imag)}"
    ),
    "latex in two parts": f"$\\rho = {format_latex(RHO.real, str)} - i {format_latex(-RHO.imag, str)}$",
    "latex with a factor": "\\[ \\rho = 10^{-2} \\]\n\n\\[\\frac{1}{100}" + format_latex(100 * RHO) + "\\]",
    "typographic": "```\n" + format_table(RHO).replace("-", "−").upper() + "\n```",
}
MANY = {
    "numpy print": str(BATCH),
    "list of arrays": str(list(BATCH.astype(np.complex64))),
    "one after another": "\n".join(f"state {k}:\n{rho}" for k, rho in enumerate(BATCH)),
    "all real parts first": format_with_savetxt(np.vstack([*BATCH.real, *BATCH.imag])),
    "json records": json.dumps(
        [{"angle": k, "real": rho.real.tolist(), "imag": rho.imag.tolist()} for k, rho in enumerate(BATCH)]
    ),
    "json lines": "\n".join(json.dumps({"re": rho.real.tolist(), "im": rho.imag.tolist()}) for rho in BATCH),
    "lettered columns": pd.DataFrame(BATCH.reshape(-1, 16), columns=list("ABCDEFGHIJKLMNOP")).to_csv(
        index=False
    ),
    "named after inputs": pd.DataFrame(BATCH.reshape(-1, 16), ["HH", "HV", "DD", "RL", "VD"]).to_csv(),
    "stacked": format_with_savetxt(BATCH.reshape(-1, 4)),
    "matlab": "\n".join(
        f"rho(:,:,{k + 1}) =\n\n{format_table(rho, make_spaced_formatter('i'), ' ')}\n"
        for k, rho in enumerate(BATCH)
    ),
    "julia": "\n".join(
        f"[:, :, {k + 1}] =\n{format_table(rho, make_spaced_formatter('im'), ' ')}\n"
        for k, rho in enumerate(BATCH)
    ),
    "rows of 16": pd.DataFrame(BATCH.reshape(-1, 16)).to_csv(),
    "rows of pairs": format_with_savetxt(BATCH.view(float).reshape(-1, 32)),
    "rows of halves": pd.DataFrame(stack_parts(BATCH)).assign(fidelity=0.3).to_csv(index=False),
    "named columns": pd.DataFrame(
        stack_parts(BATCH),
        columns=[f"{part}{i}{j}" for part in ("re", "im") for i in range(4) for j in range(4)],
    )
    .iloc[:, ::-1]
    .to_csv(),
}


@pytest.mark.parametrize("form", ONE)
def test_one_matrix(form):
    np.testing.assert_allclose(parse_text(ONE[form]).rho, [RHO], atol=1e-7)


@pytest.mark.parametrize("form", MANY)
def test_many_matrices(form):
    np.testing.assert_allclose(parse_text(MANY[form]).rho, BATCH, atol=1e-7)


@pytest.mark.parametrize(
    "text",
    [
        str(TYPED),  # pads: 0.5  +0.j
        "0.5 0 0 -0.375i\n0 0 0 0\n0 0 0 0\n0.375i 0 0 0.5",
        "[.5 0 0 -.375im; 0 0 0 0; 0 0 0 0; .375im 0 0 .5]",
        "0.5+0im ⋅ ⋅ 0-0.375im\n⋅ ⋅ ⋅ ⋅\n⋅ ⋅ ⋅ ⋅\n0+0.375im ⋅ ⋅ 0.5+0im",
        "{{1/2, 0, 0, -((3 I)/8)}, {0, 0, 0, 0}, {0, 0, 0, 0}, {(3 I)/8, 0, 0, 1/2}}",
        "{{0.5`, 0, 0, 0. - 3.75*^-1 I}, {0, 0, 0, 0}, {0, 0, 0, 0}, {3.75*10^-1*I, 0, 0, 5.×10^-1}}",
        r"\begin{bmatrix} \frac12 &0&0& -\frac{3i}{8} \\ 0&0&0&0 \\ 0&0&0&0 \\"
        r"\tfrac{3}{8}i &0&0& 5\times10^{-1} \end{bmatrix}",
        r"\frac{1}{8}\left(\begin{array}{cccc} 4&0&0&-3i \\ 0&0&0&0 \\ 0&0&0&0 \\ 3i&0&0&\sqrt{16} \end{array}\right)",
        "Matrix([[1/2, 0, 0, -3*I/8], [0, 0, 0, 0], [0, 0, 0, 0], [3*I/8, 0, 0, 1/2]])",
    ],
)
def test_typed_entries(text):
    np.testing.assert_array_equal(parse_text(text).rho, [TYPED])


@pytest.mark.parametrize(("encoding", "end"), [("utf-8-sig", "\r\n"), ("cp1252", "\r"), ("utf-8", "\n \n")])
def test_as_saved(tmp_path, encoding, end):
    (tmp_path / "rho.CSV").write_bytes(f"Zoë at 3 °C{end}{format_table(RHO, end=end)}".encode(encoding))
    np.testing.assert_array_equal(read_states(tmp_path / "rho.CSV"), [RHO])


@pytest.mark.parametrize(
    "text",
    [
        format_table(RHO, lambda z: f"{z} ± 0.003"),
        format_table(RHO, lambda z: f"({z.real}+/-0.003){z.imag:+}+/-0.001j", " "),
        format_table(RHO, lambda z: f"{z.real:.4f}(30){z.imag:+.4f}(12)i", "\t"),
        format_table(np.vstack([RHO.real, RHO.imag]), lambda x: f"({10 * x}+/-0.03)e-01", ";"),
        format_table(np.vstack([RHO.real, RHO.imag]), lambda x: f"{x} +- 0.003", " "),
        format_table(np.vstack([RHO.real, RHO.imag]), lambda x: f"{x} ± 0.003", " "),
        format_latex(RHO, lambda z: rf"{z} \pm 0.003"),
        json.dumps({"rho": [[f"{z} ± 0.003" for z in row] for row in RHO]}),
    ],
)
def test_entries_with_errors(text):
    sample = parse_text(text)
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-12)
    # ⟨XX⟩ is twice the sum of two real parts.
    assert sample.region.mean_error == pytest.approx(2 * np.sqrt(2) * 0.003)


def test_a_factor_does_not_hide_the_rounding():
    assert parse_text(r"\frac{1}{3}" + format_latex((3 * RHO).round(1))).region.entry_error == pytest.approx(
        0.05 / 3
    )


@pytest.mark.parametrize(
    "form",
    [
        lambda x: format_with_savetxt(stack_parts(x)),
        lambda x: pd.DataFrame(x.reshape(-1, 16)).rename("r{}".format).to_csv(),
    ],
)
def test_a_long_table_is_read_at_once_and_its_bad_row_is_named(form, forbid_row_splitting):
    batch = np.tile(BATCH, (600, 1, 1))
    lines = form(batch).split("\n")
    with forbid_row_splitting():
        sample = parse_text("\n".join(lines))
    np.testing.assert_array_equal(sample.rho, batch)
    assert sample.lines[-1] == len(lines) - 1
    assert sample.names is None or sample.names[-1] == "r2999"
    lines[2900] = lines[2900][:60]
    with pytest.raises(InputError, match="line 2901:"):
        parse_text("\n".join(lines))


@pytest.mark.parametrize("spoilt", [lambda line: line[:60], lambda line: "x" + line])
def test_a_very_long_table_keeps_its_order_and_names_a_bad_row_far_down(spoilt):
    batch = draw_states("ginibre", 12_000, np.random.default_rng(2)).round(6)
    lines = format_with_savetxt(stack_parts(batch)).split("\n")
    np.testing.assert_array_equal(parse_text("\n".join(lines)).rho, batch)
    lines[11_000] = spoilt(lines[11_000])
    with pytest.raises(InputError, match="line 11001:"):
        parse_text("\n".join(lines))


def test_a_flat_ground_state_is_not_one_of_rens_rows():
    assert parse_text("1" + " 0" * 15).rho[0, 0, 0] == 1
    np.testing.assert_array_equal(parse_text("-1 .25 0 0 0 0 0 0 .25 0 0 0 0 .25 0 0").rho, [np.eye(4) / 4])


def test_a_row_in_a_comment_is_skipped_with_a_note():
    sample = parse_text("# " + format_table(BATCH.reshape(-1, 16)))
    assert len(sample) == 4
    assert "Ignored: line 1 (a comment)." in sample.notes


def test_real_and_imaginary_halves_are_told_from_pairs_near_the_ground_state():
    rho = 0.01 * BATCH + np.diag([0.99, 0, 0, 0])
    np.testing.assert_array_equal(parse_text(format_with_savetxt(stack_parts(rho))).rho, rho)


def test_a_stray_quote_loses_no_row():
    np.testing.assert_array_equal(
        parse_text(format_table(BATCH.reshape(-1, 16)).replace(",", ',"', 1)).rho, BATCH
    )


def test_names_of_rows_are_kept(tmp_path):
    names = ["AD", "XY", "=1+1", "run 4, cold", "#1"]
    pd.DataFrame(BATCH.reshape(-1, 16), names).to_csv(tmp_path / "runs.csv")
    assert read_sample(tmp_path / "runs.csv").names.tolist() == names


@pytest.mark.parametrize("row", [0, 2, 4])
@pytest.mark.parametrize(
    "damage",
    [
        lambda cells: cells[:-1],
        lambda cells: cells[:5],
        lambda cells: [*cells, "0.1"],
        lambda cells: ["", *cells[1:]],
        lambda cells: [*cells[:3], "nan", *cells[4:]],
        lambda cells: [*cells[:3], "0.1.2", *cells[4:]],
        lambda cells: ["n/a"] * 16,
        lambda cells: ["#DIV/0!"] * 16,
    ],
)
def test_a_bad_row_is_named_and_never_dropped(row, damage):
    rows = [line.split(",") for line in format_table(BATCH.reshape(-1, 16)).split("\n")]
    rows[row] = damage(rows[row])
    with pytest.raises(InputError, match=f"line {row + 1}:"):
        parse_text("\n".join(map(",".join, rows)))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a,b\nc,d", "no numbers"),
        (
            json.dumps({"a": RHO.real.tolist(), "b": RHO.imag.tolist()}),
            "b looks like the imaginary part of a",
        ),
        (
            json.dumps({"re": RHO.real.tolist(), "im": RHO.imag.tolist(), "basis": BASIS[::-1]}),
            "in the order HH",
        ),
        ("1 0\n0 0", "2 rows of 2"),
        (format_table(RHO[:3]), "3 rows of 4"),
        (str(RHO)[:-30], "never closed"),
        (np.array2string(np.tile(RHO, (99, 1, 1))), "abbreviated"),
        (f"{RHO}\n{format_table(RHO)}", "line 5: .* outside"),
        (format_table(BATCH.reshape(-1, 16)) + "\nfit failed", "line 6"),
        ("[[__import__('os').getcwd(), 0, 0, 0]" + ", [0, 0, 0, 0]" * 3 + "]", "expected a finite number"),
        (pd.DataFrame(BATCH.real.reshape(-1, 16)).shift().to_csv(), "line 2: '0' has no numbers"),
        pytest.param("1," * 2000, "the limit is 1000", id="columns"),
        pytest.param("1\n" * (2**20 + 1), "the limit is 1048576", id="lines"),
        (format_table(RHO).encode("utf-16").decode(errors="replace"), "UTF-8"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_text(text)


@settings(max_examples=300)
@given(st.sampled_from([*ONE.values(), *MANY.values()]), st.data())
def test_damaged_text_is_read_or_refused(text, data):
    start = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.text('0159.,;+-eijI \t\n[]{}()"#/HVX', max_size=4))
    with contextlib.suppress(InputError):
        rho = parse_text(text[:start] + inserted + text[start + data.draw(st.integers(0, 9)) :]).rho
        assert rho.shape[1:] == (4, 4)
        assert np.isfinite(rho).all()


@pytest.mark.parametrize(
    "columns",
    [
        BATCH.reshape(-1, 16).view(float)[:, :31],
        BATCH.reshape(-1, 16).view(float)[:, :20],
        np.hstack([BATCH.real.reshape(-1, 16), BATCH.imag.reshape(-1, 16)[:, :15]]),
    ],
)
def test_rows_that_lack_some_of_their_32_numbers_are_refused(columns):
    with pytest.raises(InputError, match=f"found 5 rows of {columns.shape[1]} numbers"):
        parse_text(pd.DataFrame(columns).to_csv(index=False, header=False))
