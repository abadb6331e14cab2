import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from mammo_kernels.concordance import weighted_concordance


@given(st.integers(0, 9999))
def test_weights_act_like_repeated_rows_in_lifelines_and_sklearn(seed):
    rng = np.random.default_rng(seed)
    time, risk, group = rng.integers(1, 6, 60), rng.integers(0, 8, 60), rng.integers(0, 25, 60)
    event, weights = rng.random(60) < 0.5, rng.integers(0, 4, (1, 25))
    rows = np.repeat(np.arange(60), weights[0, group])
    assert weighted_concordance(time, event, risk, group, weights) == pytest.approx(
        concordance_index(time[rows], -risk[rows], event[rows])
    )
    assert weighted_concordance(~event, event, risk, group, weights) == pytest.approx(
        roc_auc_score(event[rows], risk[rows])
    )


def test_no_comparable_pair_is_nan():
    two = np.arange(2)
    assert np.isnan(weighted_concordance(two, two == 1, two, two, np.ones((1, 2)))).all()
