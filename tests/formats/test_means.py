import json

import numpy as np
import pytest

from eprsteer.errors import InputError
from eprsteer.formats.labels import PAULI_PRODUCTS
from eprsteer.states.pauli import PAULI

MEANS = np.linspace(-0.2, 0.22, 15).round(2)
BY_NAME = dict(zip(PAULI_PRODUCTS, MEANS.tolist(), strict=True))


def format_means(row="{p},{v},0.001", head=""):
    return head + "\n".join(row.format(p=p, v=v) for p, v in BY_NAME.items())


@pytest.mark.parametrize(
    "text",
    [
        format_means(),
        format_means("{p} {v} ± 0.001", "II 1 ± 0\n"),
        format_means("{p},{v:.3f}(1),7", "pauli,mean,qubit\n"),
        format_means("Z0_0 * Z0_1→(1+0j)*{p[1]}0{p[0]}1\t{v}\t0.001"),
        format_means("0.001;{v};{p}", "Std Err;Mean;Operator\n").replace(".", ",").lower(),
        format_means("{p[0]}1 {p[1]}0,{v},0.001,5000", "pauli,expectation,error,shots\n"),
        format_means("Z0_0 * Z0_1→(1+0j)*{p[1]}0{p[0]}1,{v},0.001").replace("I0", "").replace("I1", ""),
        format_means("{p},1,{v},0.001", "observable,expected,measured,error\n"),
        format_means("{p},1,{v},0.001", "observable,ideal value,result,sigma\n"),
        format_means("{p[0]},{p[1]},{v},0.001", "alice,bob,value,std\n"),
        f",{','.join(BY_NAME)}\nmean,{str(MEANS.tolist())[1:-1]}\nerror{',0.001' * 15}",
        json.dumps({"means": BY_NAME, "errors": dict.fromkeys(BY_NAME, 0.001)}),
        json.dumps({name: [mean, 0.001] for name, mean in BY_NAME.items()}),
    ],
)
def test_forms_of_means(read, text):
    sample = read(text)
    observables = [np.kron(*(PAULI["IXYZ".index(letter)] for letter in name)) for name in PAULI_PRODUCTS]
    np.testing.assert_allclose(np.einsum("kij,ji->k", observables, sample.rho[0]), MEANS, atol=1e-15)
    np.testing.assert_allclose(sample.uncertainty.covariance[0], 1e-6 * np.eye(15), atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        format_means("{p},{v}"),
        format_means("{p},{v},0"),
        format_means("{p},{v},0").replace(",0\n", ",0.1\n", 1),
        format_means("{p},{v},1e-4", "pauli,mean,variance\n"),
    ],
)
def test_means_without_standard_errors_need_an_uncertainty(read, text):
    with pytest.raises(InputError, match=r"no standard errors.*--uncertainty"):
        read(text)
    assert read(text, uncertainty=0.01).region.stated == 0.01


def test_the_shots_stand_in_for_errors(read):
    sample = read(format_means("{p},{v},0,10000", "pauli,mean,error,shots\n"))
    np.testing.assert_allclose(sample.region.covariance[0].diagonal(), (1 - MEANS**2) / 1e4, rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (format_means().replace("XY,", "#"), "XY are missing"),
        (format_means().replace("-0.2,", "(0.2),"), "line 1: expected a finite number"),
        (format_means("{p},{v:.0%},1").replace("%", ""), "cannot be a Pauli mean"),
        (format_means("{p},{v:.1%},0.1"), "cannot be a Pauli mean"),
        (format_means(head="II,0.25,0\n"), "II"),
        (
            format_means("{p},1,{v},0.001", "pauli,expectation,measured,error\n"),
            "2 expectation, 3 measured.*--variable",
        ),
        (format_means("{p},1,{v},0.001", "pauli,expectation,observed,error\n"), "--variable"),
        (format_means("{p},0.5", "pauli,theory\n"), "cannot tell which column holds the means"),
    ],
)
def test_refusals(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
