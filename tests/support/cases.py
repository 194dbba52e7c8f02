"""Small problems with known answers."""

import json
from pathlib import Path

import proxcert as pc

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())
SPLIT, EATER, CIGAR = CASES


def problem_of(case):
    graph = pc.Graph(len(case["X"]), case["edges"], case["weights"])
    return pc.ClusteringProblem(case["X"], graph, float(case["norm"]))
