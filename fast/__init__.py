"""Compiled solvers. Every answer comes with the duality gap of the full problem."""

from proxcert.fast.clustering._lambda_max import lambda_max
from proxcert.fast.clustering._path import ClusteringPath, path
from proxcert.fast.clustering._solve import solve

__all__ = ["ClusteringPath", "lambda_max", "path", "solve"]
