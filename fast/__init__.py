"""Compiled solvers. Every answer comes with the duality gap of the full problem."""

from proxcert.fast._solve import path, solve
from proxcert.fast.clustering._lambda_max import lambda_max
from proxcert.fast.clustering._path import ClusteringPath
from proxcert.fast.clustering._prove import PartitionProof, prove_partition
from proxcert.fast.clustering._screen import screen
from proxcert.fast.clustering._solution import FastSolution
from proxcert.fast.clustering.screening._cigar import cigar_delta, cigar_lambda_max, cigar_proposal
from proxcert.fast.general._solve import SumOfNormsPath
from proxcert.fast.pml._denoise import denoise
from proxcert.fast.pml._low_rank import kernel_low_rank
from proxcert.fast.pml._prox import kernel_prox

__all__ = [
    "ClusteringPath",
    "FastSolution",
    "PartitionProof",
    "SumOfNormsPath",
    "cigar_delta",
    "cigar_lambda_max",
    "cigar_proposal",
    "denoise",
    "kernel_low_rank",
    "kernel_prox",
    "lambda_max",
    "path",
    "prove_partition",
    "screen",
    "solve",
]
