import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from mammo_kernels.concordance import Concordance


@given(st.integers(0, 9999), st.sampled_from([4, 1000]))
def test_weights_act_like_repeated_rows_in_lifelines_and_sklearn(seed, levels):
    rng = np.random.default_rng(seed)
    time, risk, group = (
        rng.integers(levels, size=60),
        rng.integers(2 * levels, size=60),
        rng.integers(25, size=60),
    )
    event, weights = rng.random(60) < 0.5, rng.integers(4, size=(25, 3))
    harrell, auc = (np.divide(*Concordance(t, event, risk, group).pairs(weights)) for t in (time, ~event))
    for k in range(3):
        rows = np.repeat(np.arange(60), weights[group, k])
        assert harrell[k] == pytest.approx(concordance_index(time[rows], -risk[rows], event[rows]))
        assert auc[k] == pytest.approx(roc_auc_score(event[rows], risk[rows]))


def test_no_comparable_pair_is_nan():
    two = np.arange(2)
    assert np.isnan(Concordance(two, two == 1, two).index()) and np.isnan(
        Concordance(two, two == 2, two).index()
    )
