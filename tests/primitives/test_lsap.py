import doctest
import itertools
import signal

import numpy as np
import pytest

from hotcoco.primitives import lsap


def pairs(cost, maximize=False):
    return list(zip(*(indices.tolist() for indices in lsap(cost, maximize)), strict=True))


def test_the_docstring_example_runs():
    example = doctest.DocTestParser().get_doctest(lsap.__doc__, {"lsap": lsap}, "lsap", None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("maximize", [False, True])
def test_no_assignment_is_better(maximize):
    rng = np.random.default_rng(0)
    for shape in itertools.product(range(1, 7), repeat=2):
        cost = rng.integers(-5, 6, shape)
        wide = cost if shape[0] <= shape[1] else cost.T
        choices = itertools.permutations(range(max(shape)), min(shape))
        totals = wide[np.arange(min(shape)), list(choices)].sum(axis=1)
        rows, columns = lsap(cost, maximize=maximize)
        assert rows.tolist() == sorted(set(rows.tolist()))
        assert len(set(columns.tolist())) == min(shape)
        assert cost[rows, columns].sum() == (totals.max() if maximize else totals.min())


@pytest.mark.parametrize("shape", [(3, 3), (2, 40), (40, 2)])
def test_equal_costs_give_the_diagonal(shape):
    assert pairs(np.ones(shape)) == [(i, i) for i in range(min(shape))]


@pytest.mark.parametrize("cost", [[], [[], []], np.empty((0, 3)), np.empty((3, 0))])
def test_an_empty_side_gives_no_pairs(cost):
    assert [(indices.shape, indices.dtype) for indices in lsap(cost)] == [((0,), np.int64)] * 2


def test_an_infinite_cost_forbids_a_pair():
    assert pairs([[np.inf, 9], [9, 0]]) == [(0, 1), (1, 0)]
    assert pairs([[-np.inf, 0], [0, 9]], maximize=True) == [(0, 1), (1, 0)]


def test_the_matrix_is_left_alone():
    cost = np.arange(6.0).reshape(3, 2)
    lsap(cost, maximize=True)
    assert cost.ravel().tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("cost", "maximize", "message"),
    [
        ([[1, 2], [3]], False, "rectangular"),
        ([["a"]], False, "numbers"),
        ([1, 2], False, r"shape is \(2,\)"),
        (np.zeros((1, 1, 1)), False, "shape"),
        ([[1, np.nan]], False, "NaN"),
        (np.full((30, 30), np.nan), True, "NaN"),
        ([[1, -np.inf]], False, "-inf"),
        ([[1, np.inf]], True, r"\+inf"),
        ([[1, np.inf], [2, np.inf]], False, "infeasible"),
        ([[-np.inf], [-np.inf]], True, "infeasible"),
    ],
)
def test_bad_matrices(cost, maximize, message):
    with pytest.raises(ValueError, match=message):
        lsap(cost, maximize)


def test_complex_costs_are_refused():
    with pytest.raises(TypeError):
        lsap(np.ones((2, 2), complex))


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer's signal")
def test_a_signal_interrupts_a_big_problem():
    """The handler sees a solver that is still at work, since it runs again and again before any result."""
    cost = np.outer(np.arange(2000.0), np.arange(2000.0))  # Every search visits every assigned column.
    calls = []

    def interrupt(*_):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt

    handler = signal.signal(signal.SIGVTALRM, interrupt)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            lsap(cost)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, handler)


def test_a_problem_of_several_stints_is_solved():
    size = 800
    assert pairs(np.outer(np.arange(size), np.arange(size))) == [(row, size - 1 - row) for row in range(size)]
