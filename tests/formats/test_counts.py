"""Counts as labs record them. They are the exact means for one state, which must then come back."""

import contextlib
import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eprsteer.errors import InputError

ROOT = np.sqrt(0.5)
JONES = {"H": [1, 0], "V": [0, 1], "D": [ROOT, ROOT], "A": [ROOT, -ROOT]}
JONES |= {"R": [ROOT, 1j * ROOT], "L": [ROOT, -1j * ROOT]}
BLOCH = {"H": "0,0,1", "V": "0,0,-1", "D": "1,0,0", "A": "-1,0,0", "R": "0,1,0", "L": "0,-1,0"}
PLATES = {"H": (0, 0), "V": (0, 45), "D": (45, 22.5), "A": (45, -22.5), "R": (-45, 0), "L": (45, 0)}
ENDS = {"X": "DA", "Y": "RL", "Z": "HV"}
BITS = ["00", "01", "10", "11"]

# No symmetry hides a swap of the parties, of two outcomes, or of R and L; and 40,000 ρ gives whole counts.
KET = np.array([0.1 + 0.3j, 0.7, -0.5j + 0.2, 0.2 + 0.2j])
RHO = 0.8 * np.outer(KET, KET.conj()) + np.diag([0.1, 0.06, 0.04, 0.032])
SETTINGS = [a + b for a in JONES for b in JONES]
KETS = {s: np.kron(JONES[s[0]], JONES[s[1]]) for s in SETTINGS}
COUNTS = {s: round(40_000 * (ket.conj() @ RHO @ ket).real) for s, ket in KETS.items()}
BASES = {x + y: [COUNTS[a + b] for a in ENDS[x] for b in ENDS[y]] for x in ENDS for y in ENDS}
BY_BITS = {basis: dict(zip(BITS, four, strict=True)) for basis, four in BASES.items()}
TIMES = {s: 1 + (k * k % 7 > 2) + 2 * (k % 5 == 0) for k, s in enumerate(SETTINGS)}


def format_rows(row="{s},{n}", head="", settings=SETTINGS):
    """s: the label, n: its count, t: an unequal time, m: the count in that time, k: the row."""
    lines = (
        row(s)
        if callable(row)
        else row.format(s=s, n=COUNTS[s], t=TIMES[s], m=COUNTS[s] * TIMES[s], k=k, v=k * k)
        for k, s in enumerate(settings)
    )
    return head + "\n".join(lines)


def format_bases(head, row="{b},{n[0]},{n[1]},{n[2]},{n[3]}"):
    """b: the Pauli basis, s: its first polarisations, n: its four counts."""
    lines = (
        row.format(b=b, s=ENDS[b[0]][0] + ENDS[b[1]][0], n=n, v=k * k + 1)
        for k, (b, n) in enumerate(BASES.items())
    )
    return "\n".join([head, *lines])


def format_outcomes(head, row):
    return "\n".join([head, *(row(b, bits, n) for b, four in BY_BITS.items() for bits, n in four.items())])


def format_kets(s):
    return ",".join(f"{x:.12g}" for letter in s for x in JONES[letter])


def format_plates(s, unit=1):
    return ",".join(str(angle * unit) for letter in s for angle in PLATES[letter])


def format_grid(corner="", delimiter=","):
    lines = [[corner, *JONES], *([a, *(str(COUNTS[a + b]) for b in JONES)] for a in JONES)]
    return "\n".join(map(delimiter.join, lines))


def format_sign(bit):
    return "+-"[int(bit)]


FRAME = pd.DataFrame({"setting": SETTINGS, "counts": COUNTS.values()})
KWIAT = [f"[10,0,0,{COUNTS[s]},{format_kets(s)}]" for s in SETTINGS]
EQUAL = {
    "plain": format_rows(),
    "spaces": format_rows("{s} {n}", "Run 3 at 10 AM\nsetting counts\n").lower(),
    "two letters": format_rows("{s[0]}\t{s[1]}\t{n}", "alice\tbob\tcounts\n"),
    "bob first": format_rows("{s[1]},{s[0]},{n}", "Bob,Alice,N\n"),
    "index": format_rows("{k},{s},{n}", ",setting,clicks\n"),
    "decimal comma": format_rows("{n},0;|{s}>;", "Temperature;21,5\n\n"),
    "commented header": format_rows(
        "{s},50000,{n},0,10", "# setting,singles counts,coincidences,accidental coincidences,time\n"
    ),
    "total": format_rows("{s}, {n}", "setting, counts\n") + "\nTotal,36000",
    "window": format_rows("{s},{n},2.5", "setting,counts,coincidence window (ns)\n"),
    "singles": format_rows("{s},9{v},8{v},{n}", "Label,Singles A,Singles B,CC\n"),
    "theory": format_rows("{s},{v},{n}", "basis,theory,measured\n"),
    "clock": format_rows("2026-03-01 10:{k:02}:00,{s},{n}", "time,setting,counts\n"),
    "start time": format_rows("{v},{s},{n}", "start time (s),setting,counts\n"),
    "no index name": format_rows("{s},{n},10", "counts,time\n"),
    "rate in the title": format_rows("{s},{n}", "Pump repetition rate 80 MHz\n"),
    "basis and setting": format_outcomes(
        "basis,setting,counts", lambda b, o, n: f"{b},{ENDS[b[0]][int(o[0])]}{ENDS[b[1]][int(o[1])]},{n}"
    ),
    "P and M": format_rows().replace("D", "P").replace("A", "M"),
    "+ and -": format_rows().replace("D", "+").replace("A", "-"),
    "eigenstates": format_outcomes(
        "", lambda b, o, n: f"{b[0]}{format_sign(o[0])}{b[1]}{format_sign(o[1])},{n}"
    ),
    "a row": f"run,{','.join(SETTINGS)}\nfirst,{','.join(map(str, COUNTS.values()))}\nTotal{',9' * 36}",
    "grid": format_grid(),
    "grid with corner": "Coincidences in 10 s\n" + format_grid("Alice\\Bob", ";"),
    "grid with bob down": pd.DataFrame({a: {b: COUNTS[a + b] for b in JONES} for a in JONES}).to_csv(
        index_label="Bob/Alice"
    ),
    "grid with totals": pd.crosstab(
        FRAME.setting.str[0],
        FRAME.setting.str[1],
        FRAME.counts,
        aggfunc="sum",
        margins=True,
        margins_name="Total",
    )
    .iloc[:, ::-1]
    .to_csv(),
    "last column unnamed": format_rows("{n},{s},{k}", "counts,setting,\n"),
    "thin spaces": format_rows("{s};{n:,}").replace(",", "\u202f"),
    "prefixed": format_rows("N_{s},{n}"),
    "short angles": format_rows(
        lambda s: f"{s} {format_plates(s).replace(',', ' ')} {COUNTS[s]}", "mode q1 h1 q2 h2 n\n"
    ),
    "numbered qubits": format_bases("basis,00,01,10,11", "{b[0]}0{b[1]}1,{n[0]},{n[1]},{n[2]},{n[3]}"),
    "items": str(list(BY_BITS.items())),
    "grid of spaces": format_grid("", " "),
    "latex": "\\begin{tabular}{l|r}\n"
    + format_rows("$|{s}\\rangle$ & {n} \\\\", "setting & counts \\\\ \\hline\n")
    + "\\end{tabular}",
    "bit strings": format_bases("basis,00,01,10,11"),
    "bits in another order": format_bases(
        "basis;n11;n00;n10;n01;shots", "{b};{n[3]};{n[0]};{n[2]};{n[1]};40000"
    ),
    "bits as numbers": format_bases("basis,0,1,10,11"),
    "bases across": pd.DataFrame(BY_BITS).to_csv(),
    "signs": format_bases("A,B,N++,N+-,N-+,N--", "{b[0]},{b[1]},{n[0]},{n[1]},{n[2]},{n[3]}"),
    "ports": format_bases("basis,time,TT,TR,RT,RR,temperature", "{s},{v},{n[0]},{n[1]},{n[2]},{n[3]},{v}"),
    "detectors": format_bases("setting A1B1 A1B2 A2B1 A2B2", "{s} {n[0]} {n[1]} {n[2]} {n[3]}"),
    "channels": format_bases("basis,C13,C14,C23,C24"),
    "polarisers": format_bases("basis,HH,HV,VH,VV"),
    "whole bases": "a,b,++,+-,-+,--\n"
    + "\n".join(f"{'/'.join(ENDS[b[0]])},{ENDS[b[1]]},{str(n)[1:-1]}" for b, n in BASES.items()),
    "long": format_outcomes("basis,bitstring,count", "{},{},{}".format),
    "long without a header": format_outcomes("", "{},{},{}".format),
    "long with signs": format_outcomes(
        "basis,outcome,count", lambda b, o, n: f"{b},{format_sign(o[0])}{format_sign(o[1])},{n}"
    ),
    "long by party": format_outcomes(
        "x,y,a,b,n", lambda b, o, n: f"{b[0]},{b[1]},{format_sign(o[0])}1,{format_sign(o[1])}1,{n}"
    ),
    "bloch": format_rows(lambda s: f"{BLOCH[s[0]]},{BLOCH[s[1]]},{COUNTS[s]}", "ax,ay,az,bx,by,bz,counts\n"),
    "bloch, bob first": format_rows(
        lambda s: f"{COUNTS[s]},{BLOCH[s[1]]},{BLOCH[s[0]]}", "N,x2,y2,z2,x1,y1,z1\n"
    ),
    "bloch by basis": "ax,ay,az,bx,by,bz,00,01,10,11\n"
    + "\n".join(f"{BLOCH[ENDS[b[0]][0]]},{BLOCH[ENDS[b[1]][0]]},{str(n)[1:-1]}" for b, n in BASES.items()),
    "kets": format_rows(lambda s: f"{format_kets(s)},{COUNTS[s]}", "a_H,a_V,b_H,b_V,coincidences\n"),
    "plates": format_rows(
        lambda s: f"{format_plates(s)},{COUNTS[s]}", "QWP1 (deg),HWP1 (deg),QWP2 (deg),HWP2 (deg),Counts\n"
    ),
    "radians": format_rows(
        lambda s: f"{format_plates(s, np.pi / 180)},{COUNTS[s]}",
        "alice_qwp_rad,alice_hwp_rad,bob_qwp_rad,bob_hwp_rad,cc\n",
    ),
    "plates beside labels": format_rows(
        lambda s: f"{s},{format_plates(s)},{COUNTS[s]}", "label,qwp_a,hwp_a,qwp_b,hwp_b,counts\n"
    ),
    "kwiat": f"tomo_input = np.array([{','.join(KWIAT)}])\nconf['NQubits'] = 2\nconf['Window'] = [0,0,0,0]",
    "kwiat bare": format_rows(lambda s: f"1,90000,80000,{COUNTS[s]},{format_kets(s)}"),
    "kwiat with four": "tomo_input=["
    + ",".join(
        f"[1,0,0,0,0,{str(n)[1:-1]},{format_kets(ENDS[b[0]][0] + ENDS[b[1]][0])}]" for b, n in BASES.items()
    )
    + "]",
    "kwiat json": json.dumps(
        {
            "measurement_states": {
                name.lower(): [str(x) for x in ket]
                for name, ket in zip("123456", JONES.values(), strict=True)
            },
            "data": [
                {"basis": [str(list(JONES).index(x) + 1) for x in s], "counts": [0, 0, n]}
                for s, n in COUNTS.items()
            ],
        }
    ),
    "dict": format_rows("'{s}': {n},", "{\n") + "\n}",
    "json": json.dumps(COUNTS),
    "json with more": json.dumps({"by": "me", "temperature": 21.5, "run": {"counts": COUNTS, "time": 10}}),
    "json grid": json.dumps({a: {b: COUNTS[a + b] for b in JONES} for a in JONES}),
    "json pairs": json.dumps(list(COUNTS.items())),
    "json records": FRAME.to_json(orient="records"),
    "json lines": FRAME.to_json(orient="records", lines=True),
    "json columns": FRAME.to_json(),
    "json lists": json.dumps(FRAME.to_dict("list")),
    "qiskit": json.dumps({"backend": "fake", "shots": 40000, "counts": BY_BITS}, indent=1),
    "qiskit hex": json.dumps({b: {hex(k): x for k, x in enumerate(n)} for b, n in BASES.items()}),
    "qiskit experiments": str(
        [
            {"counts": four, "metadata": {"m_idx": ["ZXY".index(x) for x in b[::-1]]}}
            for b, four in BY_BITS.items()
        ]
    ),
    "printed in a loop": "\n".join(f"Basis {b}: {four}" for b, four in BY_BITS.items()),
    "cirq": "counts = "
    + str({tuple(b): Counter(dict(enumerate(map(np.int64, n)))) for b, n in BASES.items()}),
    "braket": json.dumps(
        [{"basis": b, "measurementCounts": four, "measuredQubits": [0, 1]} for b, four in BY_BITS.items()]
    ),
    "rates with a time": format_rows(lambda s: f"{s},{COUNTS[s] / 5},5", "setting,rate,time\n"),
    "kilohertz": format_rows(
        lambda s: f"{s},{COUNTS[s] / 2},2", "setting,coincidence rate (kHz),time (ms)\n"
    ),
    "frequencies with shots": "basis,shots,p00,p01,p10,p11\n"
    + "\n".join(f"{b},40000,{','.join(str(x / 40000) for x in n)}" for b, n in BASES.items()),
}
UNEQUAL = {
    "time": format_rows("{s},{m},{t}", "setting,counts,time\n"),
    "beside a start": format_rows(
        "{s},{v},{t},{m}", "setting,start time (s),integration time (s),coincidences\n"
    ),
    "milliseconds": format_rows("{s} {m} {t}00", "setting counts t (ms)\n"),
    "a row of units": format_rows(
        lambda s: f"{s},{COUNTS[s]},{TIMES[s] * 1000}", "setting,rate,duration\n,Hz,ms\n"
    ),
    "units in cells": format_rows(
        lambda s: f"{s},{COUNTS[s] * TIMES[s]},{['', '1000 ms', '2 s', '0.05 min', '4s'][TIMES[s]]}",
        "setting,counts,Acq. time\n",
    ),
    "rates": format_rows("{s},{t},{n}", "setting,IntTime_s,counts/s\n"),
    "counts and rates": format_rows("{s},{t},{n},{m}", "setting,dwell [s],rate (Hz),counts\n"),
    "across": pd.DataFrame(
        [TIMES, {s: COUNTS[s] * TIMES[s] for s in SETTINGS}], ["time (s)", "counts"]
    ).to_csv(),
    "units between tabs": format_rows("{s}\t{t}0 s\t{m}", "setting\ttime\tcounts\n"),
    "elapsed": format_rows("{s},{m},{t} sec.", "setting,counts,elapsed\n"),
    "records": json.dumps(
        {"data": [{"basis": s, "duration": t, "pairs": COUNTS[s] * t} for s, t in TIMES.items()]}
    ),
    "shots": format_rows("{s},{m},{t}00000", "setting,counts,shots\n"),
    "json": json.dumps(
        {"counts": {s: COUNTS[s] * TIMES[s] for s in SETTINGS}, "times": dict(sorted(TIMES.items()))}
    ),
    "kwiat": "tomo_input=["
    + ",".join(f"[1,0,0,{COUNTS[s] * TIMES[s]},{format_kets(s)}]" for s in SETTINGS)
    + f"]\nintensity={list(TIMES.values())}",
}


def assert_same(sample, other):
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    np.testing.assert_allclose(sample.fit, [RHO], atol=1e-6)
    np.testing.assert_allclose(sample.uncertainty.covariance, other.uncertainty.covariance, atol=1e-12)


@pytest.mark.parametrize("form", EQUAL)
def test_forms_of_counts(read, form):
    assert_same(read(EQUAL[form]), read(format_rows()))


@pytest.mark.parametrize("form", UNEQUAL)
def test_unequal_exposures(read, form):
    assert_same(read(UNEQUAL[form]), read(UNEQUAL["time"]))


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        (
            format_rows("{s},5,{n}", "setting,before,after\n"),
            "2 before, 3 after.*--variable",
            {"variable": "after"},
        ),
        (format_rows("{s},5,{n}"), "2, 3.*--variable", {"variable": "3"}),
        (
            format_rows("{s},{m},{n}", "setting,counts,coincidences\n"),
            "--variable",
            {"variable": "coincidences"},
        ),
        (
            format_rows("{s},{m},{t}", "setting,counts,w\n"),
            r"\(w\) varies.*--exposure 'w'",
            {"exposure": "w"},
        ),
        (format_rows("{s},{n},{v}", "setting,counts,T (K)\n"), "--exposure equal", {"exposure": "equal"}),
        (
            format_rows("{s},{n},1{k:02}", "setting,counts,time (s)\n"),
            "--exposure equal",
            {"exposure": "equal"},
        ),
        (format_rows("{s},{n}", "setting, counts [1/s]\n"), "rates.*--exposure 10s", {"exposure": "1s"}),
        (format_rows("{s},{n},2{t}", "setting,counts,T\n"), "--exposure equal", {"exposure": "equal"}),
        (
            format_rows("{s},9{v},{n}", "setting,counts,doubles\n"),
            "doubles.*--variable",
            {"variable": "doubles"},
        ),
        (format_rows("{s},{n}", "setting,coincidences (s⁻¹)\n"), "rates", {"exposure": "1s"}),
        (format_rows("{s},{n} Hz"), "rates", {"exposure": "1s"}),
        ("Coincidence rates\n" + format_grid(), "rates", {"exposure": "1s"}),
        (format_rows("{s} {n}", "the setting and coincidences per second\n"), "rates", {"exposure": "1s"}),
        (json.dumps({"counts": COUNTS, "unit": "cps"}), "rates", {"exposure": "1s"}),
        (
            json.dumps({"counts": COUNTS, "fit": np.diag([0.25] * 4).tolist()}),
            "fit.*--variable",
            {"variable": "counts"},
        ),
        (json.dumps({"rates_hz": COUNTS}), "rates", {"exposure": "1s"}),
        (json.dumps({"one": COUNTS, "two": TIMES}), "one, 3 two.*--variable", {"variable": "one"}),
        (format_bases("basis,00,10,01,11"), "--bit-order reversed", {"bit_order": "reversed"}),
    ],
)
def test_a_doubt_is_named_with_the_option_that_settles_it(read, text, cause, options):
    with pytest.raises(InputError, match=cause):
        read(text)
    np.testing.assert_allclose(read(text, **options).rho, [RHO], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (format_rows('{s},"{n:,}"'), "thousands separator"),
        (format_rows("{s};{n:,}").replace(",", "."), "thousands separator"),
        (
            format_rows(lambda s: f"{s};{COUNTS[s]};{TIMES[s] * 500:,}", "setting;counts;time (ms)\n"),
            "thousands separator",
        ),
        (format_rows() + "\nHH,5", "line 37: HH is also on line 1"),
        (format_rows().replace("HD,", "HM,"), "line 3: expected a label"),
        (format_rows().replace("HD,", "HQ,"), "line 3: expected a label"),
        (format_rows().replace("HH,", "??,"), "line 1: expected a label"),
        (format_rows().replace("HD,", "HD,-"), "line 3: .* cannot be a count"),
        (format_rows().replace("HD,", "HD,about "), "line 3: expected a finite number"),
        (format_rows(settings=SETTINGS[:12]), "too few independent settings"),
        (format_rows("{n}"), "counts with no labels"),
        (str(list(COUNTS.values())[:16]), "counts with no labels"),
        (format_bases("basis,c1,c2,c3,c4", "{s},{n[0]},{n[1]},{n[2]},{n[3]}"), "outcomes have no names"),
        (format_bases("basis,00,01,10,11").replace("XX", "XI"), "line 2: expected a label"),
        (format_rows("{s},{n}", "setting,normalised counts\n"), "normalised"),
        (
            format_rows(lambda s: f"{s},{COUNTS[s] / 400}", settings=[a + b for a in "HVDR" for b in "HVDR"]),
            "percentages",
        ),
        (format_bases(""), "outcomes have no names"),
        (
            format_rows("{s},{n}", "setting,singles\n"),
            "cannot tell which column holds the coincidences.*singles$",
        ),
        (format_rows("{s},{n}00,10", "setting,rate,time\n"), r"rates.*\(time\) in its unit"),
        (format_rows(lambda s: f"{s},{COUNTS[s] / 400}"), "percentages"),
        (format_rows(lambda s: f"{s},{COUNTS[s] // 400}%"), "percentages"),
        (format_rows(lambda s: f"{s},{COUNTS[s] / 40000}"), "probabilities"),
        (format_rows("{s},{n},0", "setting,counts,error\n"), "errors .* are 0"),
        (format_rows("{s},{m},0:{t}0", "setting,counts,duration\n"), "duration.*might be the exposure"),
        (format_rows("{s},{m},1,{t}", "setting,counts,duration,dwell\n"), "dwell.*might be the exposure"),
        (
            format_rows(lambda s: f"{format_plates(s, np.pi / 180)},{COUNTS[s]}", "q1,h1,q2,h2,counts\n"),
            "radians",
        ),
        (
            format_rows(lambda s: f"{BLOCH[s[0]]},0,0,2,{COUNTS[s]}", "ax,ay,az,bx,by,bz,counts\n"),
            "line 2: .* lengths",
        ),
        (format_rows(lambda s: f"1,{BLOCH[s[1]]},5,7", "setting,bx,by,bz,up,down\n"), "one party only"),
        (
            format_rows(lambda s: f"{s},{COUNTS[s]},1,{'m' * (s < 'H')}s", "setting,counts,time,unit\n"),
            "in one unit",
        ),
        (
            pd.DataFrame([COUNTS | {f"t_{s}": t for s, t in TIMES.items()}]).to_csv(),
            "'t_HH' may be exposures",
        ),
        (json.dumps(COUNTS)[:-1] + ', "HH": 3}', "'HH' is repeated"),
        (json.dumps(BY_BITS)[:-9], "never closed"),
        ("{'HH': __import__('os').getcwd()}", "neither JSON nor a printed dict"),
        ("tomo_input = [[1, 0, 500, 1, 0], [1, 0, 0, 0, 1]]", "not of two qubits"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_a_chosen_column_keeps_its_exposure_and_its_errors(read):
    head = "setting,c1,c1 error,c2,c2 error,{}\n"
    text = format_rows(
        lambda s: f"{s},7,1,{COUNTS[s] * TIMES[s]},{np.sqrt(COUNTS[s] * TIMES[s]) / 5},{TIMES[s]}", head
    )
    sample, raw = read(text.format("time"), variable="c2"), read(UNEQUAL["time"])
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    assert sample.region.mean_error == pytest.approx(raw.region.mean_error / 5, rel=0.02)
    with pytest.raises(InputError, match="might be the exposure"):
        read(text.format("gate time"), variable="c2")


def test_accidentals_widen_the_errors(read):
    sample = read(format_rows("{s},{n},{n}", "setting,net counts,accidentals\n"))
    np.testing.assert_allclose(sample.rho, [RHO], atol=1e-9)
    assert sample.region.mean_error == pytest.approx(
        np.sqrt(3) * read(format_rows()).region.mean_error, rel=0.02
    )


@pytest.mark.parametrize(
    "form", [json.dumps, lambda found: "\n".join(f"{b},{o},{n}" for b in found for o, n in found[b].items())]
)
def test_an_outcome_that_never_occurred_may_be_left_out(read, form):
    bell = {basis: dict.fromkeys(BITS, 250) for basis in BASES}
    bell |= {"XX": {"00": 500, "11": 500}, "YY": {"01": 500, "10": 500}, "ZZ": {"00": 500, "11": 500}}
    np.testing.assert_allclose(read(form(bell)).rho[0], np.outer([1, 0, 0, 1], [1, 0, 0, 1]) / 2, atol=1e-9)


def test_the_plates_sign_mirrors_y_and_the_handedness_leaves_kets_alone(read):
    np.testing.assert_allclose(read(EQUAL["plates"], quarter_wave="+i").rho, [RHO.conj()], atol=1e-9)
    np.testing.assert_allclose(read(EQUAL["kets"], handedness="H-iV").rho, [RHO], atol=1e-9)


def test_the_notes_name_what_was_read(read):
    notes = " ".join(read(UNEQUAL["beside a start"]).notes)
    total = sum(COUNTS[s] * TIMES[s] for s in SETTINGS)
    for said in ("column 4 (coincidences)", "column 3 (integration time (s))", f"{total:,}", "R is (H+iV)"):
        assert said in notes


def test_many_rows_of_counts_are_read_whole(read, forbid_row_splitting):
    line = ",".join(map(str, COUNTS.values()))
    text = "\n".join([f"run,{','.join(SETTINGS)}", *(f"r{k},{line}" for k in range(3000))])
    sample = read(text, needs_errors=False)
    np.testing.assert_allclose(sample.rho, [RHO] * 3000, atol=1e-9)
    assert (sample.names[-1], sample.lines[-1], sample.uncertainty, sample.fit) == ("r2999", 3001, None, None)
    untidy = text.replace("r2500", '# refilled\n"r, 2500"') + f"\nTotal,{line}"
    with forbid_row_splitting():
        names = read(untidy, needs_errors=False).names
    assert names[2499:].tolist() == ["r2499", "r, 2500", *sample.names[2501:]]
    assert read(text, select=2999).describe_location(0).endswith("state 2999 (line 3001)")
    with pytest.raises(InputError, match=r"line 2902: -\d+ cannot be a count"):
        read(text.replace("r2900,", "r2900,-"))


@settings(max_examples=300)
@given(st.sampled_from([*EQUAL.values(), *UNEQUAL.values()]), st.data())
def test_damaged_counts_are_read_or_refused(read, text, data):
    start = data.draw(st.integers(0, len(text)))
    inserted = data.draw(st.text('0159.,;+-eijI \t\n[]{}()"#/HVX:±', max_size=4))
    damaged = text[:start] + inserted + text[start + data.draw(st.integers(0, 9)) :]
    with contextlib.suppress(InputError):
        sample = read(damaged)
        assert np.isfinite(sample.rho).all()
        assert sample.region.is_valid().all()


@pytest.mark.parametrize(("name", "share"), [("error", 0.2), ("error (%)", 1), ("relative error", 1)])
def test_only_an_absolute_error_is_used(read, name, share):
    text = format_rows(
        lambda s: f"{s},{COUNTS[s]},10,{np.sqrt(COUNTS[s]) / 5}", f"setting,counts,time,{name}\n"
    )
    sample = read(text, exposure="time")
    assert sample.region.mean_error == pytest.approx(share * read(format_rows()).region.mean_error, rel=0.02)
