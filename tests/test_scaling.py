import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rowfit.errors import InputError
from rowfit.model.inputs import Standardizer
from rowfit.prepare.scaling import fit_scale
from rowfit.support.stats import skew

VALUES = np.array([0.0, 1.0, 3.0, 8.0])


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("linear", [-1, -0.75, -0.25, 1]),
        ("z-score", stats.zscore(VALUES)),
        ("log", np.log([1, 2, 4, 9])),
        ("clip:1:5", [-1, -1, 0, 1]),
        ("binary:1", [-1, -1, 1, 1]),
        ("none", VALUES),
    ],
)
def test_each_method_gives_its_textbook_values(method, expected):
    scale = fit_scale(VALUES, method)
    assert scale.apply(scale.cut(VALUES)) == pytest.approx(expected)


def test_auto_takes_the_log_of_a_long_tail_only():
    normal = np.random.default_rng(0).normal(10, 1, 1000)
    expected = 2 * (normal - normal.min()) / np.ptp(normal) - 1
    assert fit_scale(normal, "auto").apply(normal) == pytest.approx(expected)
    assert fit_scale(np.exp(normal), "auto").apply(np.exp(normal)) == pytest.approx(expected)
    assert skew(np.exp(normal)) == pytest.approx(stats.skew(np.exp(normal)))


@given(st.integers(0, 999), st.sampled_from(["auto", "linear", "z-score", "log"]))
def test_scaling_keeps_order_and_can_be_undone_far_outside_the_training_range(seed, method):
    rng = np.random.default_rng(seed)
    scale, new = fit_scale(rng.lognormal(0, 2, 50), method), np.sort(rng.normal(0, 1e3, 50))
    assert (np.diff(scale.apply(new)) > 0).all()
    assert scale.undo(scale.apply(new)) == pytest.approx(new)


@pytest.mark.parametrize("method", ["auto", "linear", "z-score", "log", "clip", "binary"])
def test_a_constant_does_not_become_nan(method):
    assert np.isfinite(fit_scale(np.full(5, 7.0), method).apply(np.array([7.0, 9.0]))).all()


@pytest.mark.parametrize("method", ["minmax", "clip:1", "clip:5:1", "binary:x", "clip:0:nan"])
def test_a_wrong_method_is_refused(method):
    with pytest.raises(InputError, match=method):
        fit_scale(VALUES, method)


def test_standardizer_bounds_outliers_and_leaves_flags_their_size():
    x = np.column_stack([np.arange(100.0), np.arange(100) < 2])
    z = Standardizer.fit(x).apply(np.array([[1e300, 1.0]]))
    assert z[0] == pytest.approx([5, 0.96], abs=0.01)


def test_one_wild_value_does_not_squash_a_column():
    x = np.append(np.random.default_rng(0).normal(size=499), 1e7)[:, None]
    assert Standardizer.fit(x).apply(x)[:-1].std() == pytest.approx(1, abs=0.1)
