"""The reference layer reads users' arrays as the rest does: masks count, and so do labels."""

import numpy as np
import pandas as pd
import pytest

from proxcert import reference

NAMES = list("abcd")
POINTS = np.random.default_rng(0).normal(size=(4, 4))
INPUTS = {
    "K": pd.DataFrame(POINTS @ POINTS.T, NAMES, NAMES),
    "C": pd.DataFrame(POINTS[:, :2], NAMES, ["left", "right"]),
    "tau": pd.Series([2.0, 9.0], ["left", "right"]),
    "weights": pd.Series([0.1, 0.5, 1.0, 3.0], NAMES),
    "scales": pd.Series([0.2, 0.5, 1.0, 3.0], NAMES),
    "b": pd.Series([4.0, -1.0, 2.0, 0.5], NAMES),
}
# Each call that takes arrays, with those arrays and its other arguments.
CALLS = {
    "diagonal_prox_primal": (["scales", "b"], {"tau": 2.0}),
    "kernel_prox_primal": (["K", "C", "tau"], {}),
    "kernel_prox_dual": (["K", "C", "tau"], {}),
    "kernel_prox": (["K", "C", "tau"], {}),
    "low_rank_primal": (["K", "weights"], {"lam": 0.4}),
    "low_rank_dual": (["K", "weights"], {"lam": 0.4}),
    "kernel_low_rank": (["K", "weights"], {"lam": 0.4}),
}
ARGUMENTS = [(call, name) for call, (names, _) in CALLS.items() for name in names]
LATER_ARGUMENTS = [(call, name) for call, (names, _) in CALLS.items() for name in names[1:]]


def optimum(call, **changed):
    names, others = CALLS[call]
    result = getattr(reference, call)(**{name: INPUTS[name] for name in names} | others | changed)
    if isinstance(result, reference.Formulation):
        return result.problem.solve(solver="CLARABEL")
    return result.objective


@pytest.mark.parametrize(("call", "name"), ARGUMENTS)
def test_a_masked_cell_is_refused(call, name):
    masked = np.ma.array(INPUTS[name].to_numpy(), copy=True)
    masked[(0,) * masked.ndim] = np.ma.masked
    with pytest.raises(ValueError, match=rf"\b{name}\b.*mask"):
        optimum(call, **{name: masked})


@pytest.mark.parametrize(("call", "name"), LATER_ARGUMENTS)
def test_rows_in_another_order_are_matched(call, name):
    assert optimum(call, **{name: INPUTS[name].iloc[::-1]}) == pytest.approx(optimum(call))
