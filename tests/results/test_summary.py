"""The summary for notebooks shows the answer outside its folds."""

import re

import eprsteer
from eprsteer import make_state


def get_visible_html(result):
    return result._repr_html_().partition("<details>")[0]


def test_the_answer_comes_first_and_the_certificates_are_folded():
    result = eprsteer.classify_hierarchy(make_state("werner", p=[0.2] * 11 + [0.8]))
    visible = get_visible_html(result)
    assert "11 <b>separable</b>, 1 <b>chsh</b>" in visible and "first 10 of 12 rows" in visible
    assert (
        "verdict, Bob steering" in visible and "witness" not in visible and "witness" in result._repr_html_()
    )
    assert ">chsh</td>" in get_visible_html(result.isel(state=11, steerer=0))


def test_displayed_bounds_are_rounded_outwards():
    result = eprsteer.visibility(make_state("bell"), eprsteer.make_measurements("pauli"))
    lower, upper = map(float, re.findall(r">(0\.\d+)<", get_visible_html(result)))
    assert lower <= result.lower.item() <= result.upper.item() <= upper < lower + 3e-6


def test_a_users_text_stays_text():
    result = eprsteer.classify([1, 0, 0, 0]).assign(name=("state", ["<i>run</i>"])).assign_attrs(notes="<hr>")
    html = result._repr_html_()
    assert "&lt;i&gt;run" in get_visible_html(result) and "<i>run" not in html and "<hr>" not in html


def test_a_selection_without_an_answer_shows_xarrays_table():
    result = eprsteer.classify([1, 0, 0, 0])
    for selection in (result[["rho"]], result.isel(state=[])):
        assert "<details>" not in selection._repr_html_()
