import numpy as np
import pytest

from eprsteer.errors import InputError
from eprsteer.formats.ren import read_ren

ROW = "0.1 0.01 0.02 0.03 0.04 0.05 0.06 0.2 0.07 0.08 0.09 0.11 0.3 0.12 0.13"


def test_entries_and_labels(tmp_path):
    (tmp_path / "rows.txt").write_text(f"-1 {ROW}\n1 {ROW}\n")
    rho, steerable = read_ren(tmp_path / "rows.txt")
    lower = np.zeros((4, 4), complex)
    lower[1:, 0] = 0.01 + 0.02j, 0.03 + 0.04j, 0.05 + 0.06j
    lower[2:, 1] = 0.07 + 0.08j, 0.09 + 0.11j
    lower[3, 2] = 0.12 + 0.13j
    np.testing.assert_allclose(rho[1], lower + lower.conj().T + np.diag([0.1, 0.2, 0.3, 0.4]))
    assert steerable.tolist() == [True, False]


@pytest.mark.parametrize("text", ["", f"1 {ROW}\n1 0.1", f"2 {ROW}", ROW, f"1 {ROW.replace('0.2', 'nan')}"])
def test_a_damaged_file_is_named(tmp_path, text):
    (tmp_path / "rows.txt").write_text(text)
    with pytest.raises(InputError, match=r"rows\.txt"):
        read_ren(tmp_path / "rows.txt")


def test_published_rows_are_states(outside_data):
    rho, steerable = read_ren(outside_data / "ren/F1/2-negtive-mixed-15features.txt")
    assert rho.shape == (5000, 4, 4)
    assert steerable.all()
    assert np.linalg.eigvalsh(rho).min() > -1e-12
