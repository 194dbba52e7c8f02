"""A long search for a false discard by any rule, against the reference."""

import argparse
import sys
from collections import Counter
from functools import partial

import numpy as np
from common import finish, report
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import proxcert as pc
from proxcert.check._instances import spoiled

STEPS = (0.7, 0.99, 1.0, 1.01, 1.25, 2.0)
TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12)


def main(n_calls, first_seed):
    """Screen from many starts on each instance, until there have been ``n_calls`` decided calls."""
    totals = {rule: Counter() for rule in ("gap", "eater", "cigar")}

    @settings(
        max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(pc.check.with_starts(steps=[1], tolerances=[1e-12]), st.integers(0, 2**32))
    def batch(drawn, noise_seed):
        ((problem, lam, _),) = drawn
        rng = np.random.default_rng(noise_seed)
        exact = [pc.fast.solve(problem, step * lam, 1e-12) for step in STEPS]
        cases = [(problem, lam, spoiled(problem, s, tol, rng)) for s in exact for tol in TOLERANCES]
        # Cigar's calls are solves, and hardly depend on the start's accuracy.
        plan = {"gap": cases, "eater": cases * problem.graph.is_forest, "cigar": cases[::11]}
        for rule, chosen in plan.items():
            result = pc.check.screening(partial(pc.fast.screen, rule=rule), instances=chosen)
            if result.counterexample:
                sys.exit(f"rule={rule!r}\n{result}")
            totals[rule].update(
                decided=result.n_passed,
                undecided=result.n_undecided,
                fused=result.n_fused,
                discarded=result.n_discarded,
            )

    while (decided := sum(total["decided"] for total in totals.values())) < n_calls:
        seed(first_seed + decided)(batch)()
    for rule, total in totals.items():
        print(rule, dict(total))
    return report("Decided calls without a false discard", decided, "", at_least=100_000)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    finish([main(arguments.calls, arguments.seed)])
