"""Solvers for any `SumOfNorms`."""
