"""Every cell is used, or is named as ignored, or the file is refused.

Each cell of each sample is blanked, duplicated, corrupted and incremented in turn. The mutated file must be
refused or give another result, unless the notes name the cell as ignored or the cell is redundant. In the data,
only a number that was replaced by another may change the result; in a header, only if the notes change too.
"""

import copy
import json
import re

import numpy as np
import openpyxl
import pytest

from eprsteer.errors import InputError
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.pipeline import read_contents
from eprsteer.lab.read_experiment import read_recorded
from eprsteer.states.ensembles import draw_states

BATCH = draw_states("ginibre", 3, np.random.default_rng(3)).round(4)
RHO = BATCH[0]
BASIS, BITS = ["HH", "HV", "VH", "VV"], ["00", "01", "10", "11"]
SETTINGS = [a + b for a in "HVDR" for b in "HVDR"]
BASES = [a + b for a in "XYZ" for b in "XYZ"]
COUNTS = np.random.default_rng(4).integers(100, 999, (16, 4)).tolist()
PLATES = {"H": [0, 0], "V": [0, 45], "D": [45, 22.5], "R": [-45, 0]}
KETS = {"H": [1, 0], "V": [0, 1], "D": [0.7071, 0.7071], "R": [0.7071, 0.7071j]}
PAIRS = list(zip(SETTINGS, COUNTS, strict=True))
BY_BASIS = list(zip(BASES, COUNTS, strict=False))
UPPER = np.triu_indices(4, 1)

TABLES = {
    "counts": [[s, n[0]] for s, n in PAIRS],
    "counts and times": [
        ["Run 7"],
        ["setting", "counts", "time (s)", "singles"],
        *([s, n[0], 10 + n[1] % 2, 99 * n[2]] for s, n in PAIRS),
    ],
    "two labels": [["alice", "bob", "counts", "error"], *([*s, n[0], n[1] // 50] for s, n in PAIRS)],
    "block labels": [["a", "b", "counts"], *([s[0] * (s[1] == "H"), s[1], n[0]] for s, n in PAIRS)],
    "bases": [["basis", *BITS, "temperature"], *([b, *n, 21] for b, n in BY_BASIS)],
    "outcomes": [
        ["basis", "outcome", "counts"],
        *([b, bits, x] for b, n in BY_BASIS for bits, x in zip(BITS, n, strict=True)),
    ],
    "grid": [["", *"HVDR"], *([a, *n] for a, n in zip("HVDR", COUNTS, strict=False))],
    "transposed": [["", *SETTINGS], ["counts", *(n[0] for n in COUNTS)], ["time (s)", *[10, 20] * 8]],
    "states in rows": [["run", *SETTINGS], *([f"r{k}", *(n[k] for n in COUNTS)] for k in range(3))],
    "plates": [["q1", "h1", "q2", "h2", "counts"], *([*PLATES[s[0]], *PLATES[s[1]], n[0]] for s, n in PAIRS)],
    "kwiat": [[1 + n[1] % 2, 9000, 8000, n[0], *KETS[s[0]], *KETS[s[1]]] for s, n in PAIRS],
    "means": [
        ["pauli", "mean", "error"],
        *(
            [a + b, n[0] / 4000, 0.01]
            for (a, b), n in zip(
                [*map(list, BASES), *["IX", "IY", "IZ", "XI", "YI", "ZI"]], COUNTS, strict=False
            )
        ),
    ],
    "matrix": RHO.tolist(),
    "permuted matrix": [["", *BASIS[::-1]], *([BASIS[k], *RHO[k, ::-1].tolist()] for k in (0, 2, 1, 3))],
    "two blocks": [["Real part"], *RHO.real.tolist(), ["Imaginary part"], *RHO.imag.tolist()],
    "named rows": [[f"r{k}", *rho.view(float).ravel().tolist()] for k, rho in enumerate(BATCH)],
    "triangle": [
        [f"re{i}{j}" for i, j in np.ndindex(4, 4)] + [f"im{i}{j}" for i, j in zip(*UPPER, strict=True)],
        [*RHO.real.ravel().tolist(), *RHO.imag[UPPER].tolist()],
    ],
    "experiment": [
        ["setting", "outcome", "bx", "by", "bz", "plus", "minus", "share"],
        *(
            [x + 1, a, *np.eye(3)[x].tolist(), *COUNTS[3 * x + a][:2], 0.5]
            for x in range(3)
            for a in (1, -1, 0)
        ),
    ],
}
# The rows that hold data, where a header or a title precedes them.
FIRST_DATA_ROW = dict.fromkeys(TABLES, 1) | dict.fromkeys(["counts", "kwiat", "matrix", "named rows"], 0)
FIRST_DATA_ROW["counts and times"] = 2
TREES = {
    "parts": {"real": RHO.real.tolist(), "imag": RHO.imag.tolist(), "purity": 0.4},
    "beside a target": {"rho": RHO.real.tolist(), "rho_err": np.full((4, 4), 0.01).tolist()},
    "records": [{"re": rho.real.tolist(), "im": rho.imag.tolist()} for rho in BATCH[:2]],
    "by label": {"counts": {s: n[0] for s, n in PAIRS}, "times": {s: 1 + n[1] % 2 for s, n in PAIRS}},
    "by column": {"setting": SETTINGS, "counts": [n[0] for n in COUNTS], "duration": [10, 20] * 8},
    "bit strings": {b: dict(zip(BITS, n, strict=True)) for b, n in BY_BASIS},
    "registers": {b: {f"{bits} 0": x for bits, x in zip(BITS, n, strict=True)} for b, n in BY_BASIS},
}


def read_result(path):
    """Return what was read as text and the notes, or None if the file is refused."""
    try:
        if path.stem == "experiment":
            recorded = read_recorded(path)
            return str(
                [recorded.names, recorded.cells.directions.tolist(), recorded.counts.tolist()]
            ), recorded.notes
        contents = read_contents(path, ReadOptions())
    except InputError:
        return None
    fields = {
        name: np.asarray(x) for name, x in vars(contents).items() if name not in ("notes", "lines", "names")
    }
    if any(x.dtype.kind in "fc" and not np.isfinite(x).all() for x in fields.values()):
        return None  # every consumer refuses it
    return str({name: x.tolist() for name, x in fields.items()}), contents.notes


def write_table(path, rows):
    if path.suffix == ".csv":
        path.write_text("\n".join(",".join(map(str, row)) for row in rows))
        return
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append([str(x) if isinstance(x, complex) else None if x == "" else x for x in row])
    workbook.save(path)


def list_mutations(cell):
    """Return the cells that replace `cell` in each mutation."""
    mutations = {"blank": [""], "duplicate": [cell, cell], "corrupt": [f"{cell}?q"], "delete": []}
    return mutations if isinstance(cell, str) else mutations | {"increment": [cell + 1]}


@pytest.mark.parametrize(
    ("name", "suffix"),
    [(name, ".csv") for name in TABLES] + [("counts and times", ".xlsx"), ("two blocks", ".xlsx")],
)
def test_each_cell_of_a_table_is_accounted_for(tmp_path, name, suffix):
    path, rows = tmp_path / f"{name}{suffix}", TABLES[name]
    write_table(path, rows)
    expected, expected_notes = read_result(path)
    failures, first = [], FIRST_DATA_ROW[name]
    for i in sorted({*range(first + 1), len(rows) // 2, len(rows) - 1}):
        for k, cell in enumerate(rows[i]):
            for mutation, cells in list_mutations(cell).items():
                write_table(path, [*rows[:i], [*rows[i][:k], *cells, *rows[i][k + 1 :]], *rows[i + 1 :]])
                # In a workbook, a row whose cells were shifted left equals one whose last cell is blank.
                if (mutation, suffix) == ("delete", ".xlsx") or not (found := read_result(path)):
                    continue
                ignored = " ".join(note for note in found[1] if note.startswith("Ignored"))
                is_ignored = re.search(rf"\b(column {k + 1}|(line|row) {i + 1})\b", ignored)
                is_header = i < first or (name == "transposed" and k == 0)
                # A header's wording, a state's name, and a blank that stays blank.
                is_redundant = is_header or cell == "" or (k == 0 and name.endswith("rows"))
                if found[0] == expected:
                    is_accounted = is_ignored or is_redundant or found[1] != expected_notes
                else:
                    is_accounted = mutation == "increment" or (is_header and found[1] != expected_notes)
                if not is_accounted:
                    failures.append((i, k, mutation, found[1]))
    assert not failures


@pytest.mark.parametrize("name", TABLES)
def test_a_duplicated_row_is_accounted_for(tmp_path, name):
    path, rows = tmp_path / f"{name}.csv", TABLES[name]
    write_table(path, rows)
    expected = read_result(path)
    for i in range(FIRST_DATA_ROW[name], len(rows)):
        write_table(path, rows[: i + 1] + rows[i:])
        assert read_result(path) != expected


def list_leaf_paths(node, path=()):
    if not isinstance(node, dict | list):
        return [path]
    keys = list(node) if isinstance(node, dict) else range(len(node))
    return [leaf for key in keys for leaf in list_leaf_paths(node[key], (*path, key))]


@pytest.mark.parametrize("name", TREES)
def test_each_leaf_of_a_tree_is_accounted_for(tmp_path, name):
    path = tmp_path / "data.json"
    path.write_text(json.dumps(TREES[name]))
    expected, _ = read_result(path)
    failures = []
    for *parents, key in list_leaf_paths(TREES[name])[::3]:
        for mutation in ("blank", "corrupt", "duplicate", "rename", "increment"):
            parent = tree = copy.deepcopy(TREES[name])
            for step in parents:
                parent = parent[step]
            if mutation == "duplicate" and isinstance(parent, list):
                parent.insert(key, parent[key])
            elif mutation == "rename" and isinstance(parent, dict):
                parent[key[:-1] + "Q"] = parent.pop(key)
            elif mutation == "increment" and not isinstance(parent[key], str):
                parent[key] += 1
            else:
                parent[key] = None if mutation == "blank" else f"{parent[key]}?q"
            path.write_text(json.dumps(tree))
            if found := read_result(path):
                ignored = " ".join(note for note in found[1] if note.startswith("Ignored"))
                is_ignored = str([*parents, key][0])[:-1] in ignored and ignored
                if not (is_ignored if found[0] == expected else mutation == "increment"):
                    failures.append((*parents, key, mutation, found[1]))
    assert not failures
