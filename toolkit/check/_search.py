"""Try instances until one fails, then shrink it."""

import copy
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from random import Random
from typing import Any

import hypothesis
from hypothesis.errors import NoSuchExample
from hypothesis.strategies import SearchStrategy

from proxcert import reference
from proxcert.check._instances import Instance
from proxcert.check._report import Counterexample, Report
from proxcert.model import ClusteringProblem, ConvergenceWarning
from proxcert.model._checks import as_count

Instances = SearchStrategy[Instance] | Iterable[Instance]


class WrongError(Exception):
    """The candidate is wrong on this instance; the message says how."""


class UndecidedError(Exception):
    """The reference is too inaccurate to judge this instance."""


def search(
    subject: str,
    judge: Callable[[Instance], float],
    instances: Instances,
    n_instances: int,
    seed: int,
) -> Report:
    """Apply ``judge``, which returns the error of a pass, or raises one of the two errors above."""
    errors: list[float] = []
    reasons: list[str] = []
    n_undecided = 0

    def fails(instance: Instance) -> bool:
        nonlocal n_undecided
        try:
            errors.append(judge(instance))
        except UndecidedError:
            n_undecided += 1
        except WrongError as wrong:
            reasons.append(str(wrong))
            return True
        return False

    failure = None
    if isinstance(instances, SearchStrategy):
        settings = hypothesis.settings(
            max_examples=as_count(n_instances, "n_instances"),
            database=None,
            deadline=None,
            derandomize=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        with suppress(NoSuchExample):
            failure = hypothesis.find(instances, fails, settings=settings, random=Random(seed))
    else:
        failure = next(filter(fails, (Instance(*given) for given in instances)), None)
    counterexample = Counterexample(failure, reasons[-1]) if failure else None
    return Report(subject, len(errors), n_undecided, max(errors, default=0.0), counterexample)


def call(candidate: Callable[..., Any], *arguments: Any) -> Any:
    """Run the user's code on copies, so that it can spoil nothing."""
    try:
        return candidate(*copy.deepcopy(arguments))
    except Exception as error:
        raise WrongError(f"The candidate raised {error!r}.") from error


def ground_truth(
    problem: ClusteringProblem, lam: float, solver: str
) -> reference.ReferenceSolution:
    """The reference's solution, if its gap bears it out."""
    with warnings.catch_warnings(action="error", category=ConvergenceWarning):
        try:
            return reference.solve(problem, lam, solver)
        except (ConvergenceWarning, reference.SolverError) as error:
            raise UndecidedError from error
