"""Convex clustering in CVXPY."""
