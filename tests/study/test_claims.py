import pandas as pd
import pytest

from eprsteer.study.accuracies import aggregate_seeds
from eprsteer.study.claims import build_claims_table
from eprsteer.study.locations import WORKFLOW

PUBLISHED = pd.read_csv(WORKFLOW / "resources" / "paper_accuracy.csv")


def add_score_columns(table, dataset="ren", spread=0.01):
    return table.assign(
        dataset=dataset, low=table.accuracy - 0.1, high=table.accuracy + 0.1, fold_spread=spread
    )


def evaluate_claims(measured):
    return build_claims_table(measured, PUBLISHED, "ren").set_index("claim")


def test_the_papers_own_numbers_support_its_claims():
    table = evaluate_claims(add_score_columns(PUBLISHED))
    run = table[table.note == ""]
    assert len(run) == 11 and set(run.verdict) == {"holds"} and run.ours.equals(run.paper)
    assert set(table.drop(run.index).verdict) == {"not tested here"}
    assert run.paper["CNN-F2 is robust everywhere"] == pytest.approx(90.9)


def test_other_data_get_numbers_but_no_verdicts():
    table = build_claims_table(add_score_columns(PUBLISHED), PUBLISHED, "ren", papers_data=False)
    assert set(table.verdict) == {"not tested here"} and table.ours.count() == 11


def test_a_good_mlp_refutes_two_claims_and_a_wide_spread_leaves_them_unclear():
    better = PUBLISHED.copy()
    better.loc[(better.model == "mlp") & (better.feature == "F2"), "accuracy"] = 97
    claims = ["F2 cannot train an MLP", "Only CNN-F2 is robust everywhere"]
    assert set(evaluate_claims(add_score_columns(better)).verdict[claims]) == {"does not hold"}
    assert set(evaluate_claims(add_score_columns(better, spread=5)).verdict[claims]) == {"unclear"}


@pytest.mark.parametrize(("audited", "verdict"), [(99, "holds"), (86, "does not hold")])
def test_wrong_labels_are_the_cause_only_if_right_ones_help(audited, verdict):
    measured = pd.concat(
        [add_score_columns(PUBLISHED), add_score_columns(PUBLISHED.assign(accuracy=audited), "ren_audited")],
        ignore_index=True,
    )
    assert evaluate_claims(measured).verdict["Wrong labels cause the drop at m = 8"] == verdict


def test_seeds_give_students_interval():
    runs = pd.DataFrame({"accuracy": [80.0, 84, 88], "low": [80.0, 84, 88], "high": [80.0, 84, 88]})
    assert aggregate_seeds(runs).high == pytest.approx(84 + 4.3027 * 4 / 3**0.5, abs=1e-3)
