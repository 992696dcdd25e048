"""Count wrong labels and duplicates in a data set whose labels came from elsewhere."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.learn.classes import HIERARCHY_CLASSES
from eprsteer.learn.folds import TEST_FOLD
from eprsteer.learn.splitting import compute_state_keys
from eprsteer.results.netcdf import extract_states
from eprsteer.states.entanglement import compute_partial_transpose_minimum

_GINIBRE_THRESHOLD = 0.62  # ⟨++|ρ|++⟩ is near 0.25 for Ginibre states and near 0.8 for their uniform ensemble
_REN_COLUMNS = [
    *("ginibre_among_steerable", "ginibre_among_negative"),
    *("test_rows_also_in_training", "accuracy_from_ensemble_alone"),
]


def _tabulate_states(m: int, audited: xr.Dataset) -> pd.DataFrame:
    rho = extract_states(audited)
    ruled_out = audited["lower"] >= 1 if "lower" in audited else audited.get("proved_unsteerable", False)
    return pd.DataFrame(
        {
            "m": np.int8(m),
            "state": compute_state_keys(rho),
            "published": audited["published_steerable"].values,
            "found": audited["steerable"].values,
            "ruled_out": np.broadcast_to(ruled_out, len(rho)),
            "test": audited["fold"].values == TEST_FOLD if "fold" in audited else False,
            "ginibre": rho.real.sum(axis=(1, 2)) / 4 < _GINIBRE_THRESHOLD,
            "separable": compute_partial_transpose_minimum(rho) >= 0,
        }
    )


def build_audit_table(audited: Iterable[tuple[int, xr.Dataset]], is_ren: bool = False) -> pd.DataFrame:
    """Return one row for each m, from pairs of m and a chunk. "Negative" rows are labelled "no steering found".

    With `is_ren`, it also describes the two ensembles and the split of Ren and Chen's files.
    """
    rows = pd.concat([_tabulate_states(m, each) for m, each in audited], ignore_index=True)
    steerable, negative, by_state = rows["published"], ~rows["published"], rows.groupby(["m", "state"])
    indicators = {
        "published_steerable": steerable,
        "confirmed_steerable": steerable & rows["found"],
        "published_negative": negative,
        "negative_but_steerable": negative & rows["found"],
        "negative_and_proved": negative & rows["ruled_out"],
        "negative_and_open": negative & ~rows["found"] & ~rows["ruled_out"],
        "ginibre_among_steerable": steerable & rows["ginibre"],
        "ginibre_among_negative": negative & rows["ginibre"],
        "separable_among_negative": negative & rows["separable"],
        "repeated_within_m": rows.duplicated(["m", "state"]),
        "with_both_labels": by_state["published"].transform("nunique") > 1,
        "test_rows_also_in_training": rows["test"] & (by_state["test"].transform("nunique") > 1),
        "also_at_another_m": rows.groupby("state")["m"].transform("nunique") > 1,
    }
    table = pd.DataFrame(indicators).groupby(rows["m"]).sum()
    agreement = (rows["ginibre"] == steerable).groupby(rows["m"]).mean()
    table = table.assign(
        accuracy_from_ensemble_alone=100 * np.maximum(agreement, 1 - agreement)
    ).reset_index()
    if is_ren:
        return table
    return table.drop(columns=_REN_COLUMNS).assign(
        steerable_but_none_found=table["published_steerable"] - table["confirmed_steerable"],
        separable_among_steerable=(steerable & rows["separable"]).groupby(rows["m"]).sum().to_numpy(),
    )


def build_level_audit_table(audited: Iterable[xr.Dataset]) -> pd.DataFrame:
    """Return a row for each published level, with the number of states at each proved level."""
    counts = sum(
        pd.crosstab(chunk["published_level"].values, chunk["level"].values).reindex(
            index=HIERARCHY_CLASSES, columns=[*HIERARCHY_CLASSES, "undecided"], fill_value=0
        )
        for chunk in audited
    )
    return pd.DataFrame(counts).rename_axis(index="published_level", columns=None).reset_index()
