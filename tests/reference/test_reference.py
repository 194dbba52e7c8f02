import cvxpy as cp
import numpy as np
import pytest
from helpers import assert_certified, chain, moons

import proxcert as pc
from proxcert import reference

LIMIT = {"CLARABEL": {"max_iter": 2}, "ECOS": {"max_iters": 2}, "SCS": {"max_iters": 5}}


@pytest.mark.parametrize("solve", [reference.solve, reference.solve_dual])
def test_the_answer_is_certified(solve, solver, norm):
    problem = moons(40, norm)
    solution = solve(problem, 0.5, solver)
    assert_certified(problem, solution, 1e-7)
    assert 1 < solution.n_clusters < 40
    assert 0 <= solution.fusion_threshold < 1e-2


def test_a_solver_that_stops_early_is_not_believed(solver):
    with pytest.warns(pc.ConvergenceWarning, match="duality gap .* not ground truth"):
        solution = reference.solve(moons(40), 0.5, solver, **LIMIT[solver])
    assert not solution.converged
    with pytest.raises(reference.SolverError, match="between"):
        reference.lambda_max(moons(40), solver, **LIMIT[solver])


def test_a_solver_failure_raises():
    def infeasible(problem, lam):
        stated = reference.cgcc_primal(problem, lam)
        A = stated.variables["A"]
        impossible = cp.Problem(stated.problem.objective, [A >= 1, A <= 0])
        return reference.Formulation(impossible, stated.variables, stated.read)

    with pytest.raises(reference.SolverError, match="infeasible"):
        reference.solve(moons(10), 1.0, formulation=infeasible)


def test_a_formulation_can_be_extended():
    stated = reference.cgcc_primal(pc.ClusteringProblem([[-3.0], [4.0]], chain(2)), 1.0)
    constraints = [*stated.problem.constraints, stated.variables["A"] >= 0]
    cp.Problem(stated.problem.objective, constraints).solve(solver="CLARABEL")
    np.testing.assert_allclose(stated.read()[0], [[0], [3]], atol=1e-6)


@pytest.mark.parametrize(
    "state", [reference.tcc_primal, reference.tcc_difference_primal, reference.tcc_dual]
)
def test_tcc_refuses_a_cycle_unless_it_is_absent(state):
    X, triangle = [[0.0], [3.0], [9.0]], [[0, 1], [1, 2], [0, 2]]
    with pytest.raises(ValueError, match="cycle"):
        state(pc.ClusteringProblem(X, pc.Graph(3, triangle)), 1.0)
    stated = state(pc.ClusteringProblem(X, pc.Graph(3, triangle, [1, 1, 0])), 1.0)
    stated.problem.solve(solver="CLARABEL")
    np.testing.assert_allclose(stated.read()[0], [[1], [3], [8]], atol=1e-5)
