"""The primal and the derived dual of any `SumOfNorms`, in CVXPY."""
