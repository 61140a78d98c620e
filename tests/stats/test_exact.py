from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dip_hf import published
from dip_hf.stats import exact


@st.composite
def cases(draw):
    places = draw(st.integers(1, 3))
    options, marks = (
        draw(st.integers(max(2, places), 4)),
        draw(st.integers(1, 3 if places < 3 else 2)),
    )
    row = st.lists(st.integers(0, 6), min_size=options, max_size=options)
    table = np.array([draw(row) for _ in range(marks)])
    weights = [draw(st.integers(1, 4)) for _ in range(places)]
    draws = list(product(permutations(range(options), places), repeat=marks))
    return table, weights, draws, draw(st.integers(0, len(draws) - 1))


def brute_force(table, weights, draws):
    """The p-value of every possible draw."""
    scores = np.array(
        [sum(row[list(t)] @ weights for row, t in zip(table, d, strict=True)) for d in draws]
    )
    return (scores[None, :] >= scores[:, None]).mean(axis=1)


@given(cases())
def test_a_fold_equals_enumeration(case):
    table, weights, draws, chosen = case
    expected = brute_force(table, weights, draws)[chosen]
    assert exact.exact_fold(table, draws[chosen], weights).p_value == pytest.approx(expected)


@given(cases())
def test_the_correction_equals_the_enumerated_union_bound(case):
    table, weights, draws, chosen = case
    both = (weights, [1] * len(weights))
    each = np.array([brute_force(table, w, draws) for w in both])
    level = each[:, chosen].min()
    p_value = exact.combine([exact.exact_fold(table, draws[chosen], w) for w in both])
    assert p_value == pytest.approx(min(1, (each <= level).mean(axis=1).sum()))
    assert (each.min(axis=0) <= level).mean() <= p_value + 1e-12 <= 2 * level + 1e-11


def test_the_far_tail_is_exact_with_many_options():
    table = np.zeros((8, 50_000), int)
    table[:, :2] = (2, 8)
    fold = exact.exact_fold(table, [(0, 1)] * 8, (1, 4))
    assert fold.p_value == pytest.approx((50_000 * 49_999) ** -8.0, rel=1e-9, abs=0)
    assert fold.p_value == pytest.approx(exact.smallest_p(50_000, (1, 4), 8), rel=1e-9, abs=0)


def test_floors():
    assert exact.smallest_p(10, exact.integer_weights((0.2, 0.8)), 1) == pytest.approx(1 / 90)
    assert exact.smallest_p(10, exact.integer_weights((0.5, 0.5)), 1) == pytest.approx(1 / 45)
    assert exact.smallest_p(2, (1, 4), 20) == pytest.approx(2**-20)


def test_the_published_label_test_needs_nearly_every_hit():
    assert published.wilcoxon_test([True] * 100) < 0.05
    assert published.wilcoxon_test([True] * 95 + [False] * 5) > 0.05


def test_the_published_randomization_test_cannot_tell_3_hits_from_100():
    few, many = ([0] * 8 + counts for counts in ([1, 2], [20, 80]))
    p_few, p_many = (published.randomization_test(c, (8, 9), (0.2, 0.8)) for c in (few, many))
    assert p_few == p_many == pytest.approx(1 / 90, rel=0.3)


def test_the_published_t_test_needs_more_than_its_margin():
    plain, noise = np.random.default_rng(0).random((2, 100)) / 100
    assert published.paired_t_test(plain + 0.2 + noise, plain) < 1e-9
    assert published.paired_t_test(plain + noise, plain) > 0.5
