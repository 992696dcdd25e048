import numpy as np
import pytest
import xarray as xr

from eprsteer.learn.boundaries import solve_boundary_rays
from eprsteer.results.netcdf import build_states_variable
from eprsteer.states.axial import build_triangle_grid
from eprsteer.states.ensembles import draw_states
from eprsteer.study.audit import build_audit_table
from eprsteer.study.examples import find_example


def test_audit_counts_planted_errors():
    rng = np.random.default_rng(0)
    rho = np.concatenate([draw_states("uniform", 3, rng), [np.eye(4) / 4]])

    def make_audited_dataset(index, published, found, fold):
        columns = {
            "published_steerable": np.array(published, bool),
            "steerable": np.array(found, bool),
            "fold": fold,
        }
        return xr.Dataset(
            {"rho": build_states_variable(rho[index])} | {name: ("state", x) for name, x in columns.items()}
        )

    audited = {
        2: make_audited_dataset([0, 0, 1, 3], [1, 0, 1, 0], [1, 1, 0, 0], [0, 4, 1, 2]),
        3: make_audited_dataset([1, 2], [1, 0], [1, 0], [0, 1]),
    }
    assert build_audit_table(audited.items(), is_ren=True).iloc[0, :-1].to_dict() == {
        "m": 2,
        "published_steerable": 2,
        "confirmed_steerable": 1,
        "published_negative": 2,
        "negative_but_steerable": 1,
        "negative_and_proved": 0,
        "negative_and_open": 1,
        "ginibre_among_steerable": 0,
        "ginibre_among_negative": 1,
        "separable_among_negative": 1,
        "repeated_within_m": 1,
        "with_both_labels": 2,
        "test_rows_also_in_training": 1,
        "also_at_another_m": 1,
    }


@pytest.fixture(scope="module")
def rays():
    return solve_boundary_rays(100)


@pytest.mark.parametrize(
    ("m", "offered", "proposer"),
    [
        (4, build_triangle_grid(60), "CNN-F2"),
        (3, ([0.9], [-0.95]), "predictor"),  # two settings steer it
        (5, ([0.1], [0.1]), "predictor"),  # nothing steers it
        (8, ([], []), "predictor"),  # the narrowest band
    ],
)
def test_an_example_needs_every_setting(rays, m, offered, proposer):
    table = find_example(m, *map(np.array, offered), rays)
    assert len(table) == m and set(table.proposed_by) == {proposer} and table.needs_all_m.all()
    assert set(table.proved_to_need_all) == {m <= 5}
    assert table.visibility_scs.max() < 1 < table.visibility_one_fewer.min()
