"""The problems of partial multi-label learning in CVXPY."""
