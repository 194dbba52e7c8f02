"""ADMM for any `SumOfNorms`."""
