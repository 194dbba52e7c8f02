"""A long search for a false discard by any rule, against the reference."""

import argparse
import sys
import warnings
from collections import Counter, defaultdict
from functools import partial
from unittest import mock

import numpy as np
from common import finish, report
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

import proxcert as pc
from proxcert.check._instances.starts import spoiled
from proxcert.fast._clustering.paths import certified
from proxcert.fast._clustering.screening import remainder

STEPS = (0.7, 0.99, 1.0, 1.01, 1.25, 2.0)
TOLERANCES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-12)
WIDTHS = (1.0001, 1.01, 1.2, 2.0, 5.0, 50.0)  # of ranges, on one side of λ
CALLS = 200_000


def in_range(rule, below, above, problem, lam, start):
    """What is proved for a range around ``lam``."""
    return pc.fast.screen(problem, (lam / below, lam and lam * above), start, rule)


def along_a_path(problem, lam, start):
    """What a path has contracted by ``lam``, if it takes each proof however little that gains."""
    made, tol = [], max(start.relative_gap, 1e-9)

    class Kept(remainder.Remainder):
        def __init__(self, presolve):
            super().__init__(presolve)
            made.append(lambda: presolve.in_every_column(self.fused))

    eager = mock.patch.multiple(remainder, _LEAST_EDGES=1, _LEAST_REMOVED_SHARE=1e-9, _PATIENCE=1)
    with eager, mock.patch.object(certified, "Remainder", Kept), warnings.catch_warnings():
        warnings.simplefilter("ignore", pc.ConvergenceWarning)
        pc.fast.path(problem, lam * np.linspace(0.2, 1, 5), tol, method="admm", max_iter=500)
    return made[0]() if made else np.zeros(problem.graph.n_edges, bool)


def plan(problem, cases, rng):
    """Each rule's name, its call, and the cases for it."""
    for rule in ("gap", "eater") if problem.graph.is_forest else ("gap",):
        yield rule, partial(pc.fast.screen, rule=rule), cases[rng.integers(2) :: 2]
        # The reference's λ is the range's lower end, an inner point, or its upper end.
        below, above = rng.choice(WIDTHS, 2), rng.choice([*WIDTHS, np.inf, np.inf], 2)
        for k, ends in enumerate([(1, above[0]), (below[0], above[1]), (below[1], 1)]):
            yield f"{rule}, ranges", partial(in_range, rule, *ends), cases[k::3]
    # These calls are solves, and hardly depend on the start.
    yield "cigar", partial(pc.fast.screen, rule="cigar"), cases[::20]
    yield "paths", along_a_path, cases[: len(TOLERANCES) : 2]


def main(n_calls, first_seed):
    """Screen from many starts on each instance, until there have been ``n_calls`` decided calls."""
    totals = defaultdict(Counter)

    @settings(
        max_examples=100, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    @given(pc.check.with_starts(steps=[1], tolerances=[1e-12]), st.integers(0, 2**32))
    def batch(drawn, noise_seed):
        ((problem, lam, _),) = drawn
        rng = np.random.default_rng(noise_seed)
        exact = [pc.fast.solve(problem, step * lam, 1e-12) for step in STEPS]
        cases = [(problem, lam, spoiled(problem, s, tol, rng)) for s in exact for tol in TOLERANCES]
        for rule, candidate, chosen in plan(problem, cases, rng):
            result = pc.check.screening(candidate, instances=chosen)
            if result.counterexample:
                sys.exit(f"{rule}: {candidate}\n{result}")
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
    return report("Decided calls without a false discard", decided, "", at_least=CALLS)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=CALLS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    finish([main(arguments.calls, arguments.seed)])
