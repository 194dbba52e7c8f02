"""`certify`: a true bound on the optimum of any convex CVXPY problem, or none.

A dual point bounds the optimum only if it is exactly feasible, which no computed point is. So both
routes here prove that an exactly feasible point lies very near the computed one, and give the
worst value that it can have. Neither assumes anything about the size of the solution.

- `search` finds a dual point of CVXPY's conic form with Clarabel, and `proof` judges it.
- `given_dual` judges the user's own point of the dual that `dualize` derived, and solves nothing.
"""
