"""The outcome of a check."""

from dataclasses import dataclass

from proxcert.check._instances import Instance


@dataclass(frozen=True, repr=False)
class Counterexample:
    """An instance on which the candidate is wrong, and how."""

    instance: Instance
    reason: str

    def __repr__(self) -> str:
        return f"{self.reason}\n\n{self.instance.snippet()}"


@dataclass(frozen=True, repr=False)
class Report:
    """What a check tried and found.

    Attributes
    ----------
    subject : str
    n_passed : int
        Instances on which the candidate was right.
    n_undecided : int
        Instances on which the reference was too inaccurate to say.
    worst_error : float
        The largest error among the instances that passed, in the check's own measure.
    counterexample : Counterexample or None
        The smallest failure found.
    n_fused, n_discarded : int
        For screening: the fused edges on the instances that passed, and those discarded.
    """

    subject: str
    n_passed: int
    n_undecided: int
    worst_error: float
    counterexample: Counterexample | None
    n_fused: int = 0
    n_discarded: int = 0

    @property
    def passed(self) -> bool:
        """Whether nothing failed, and something was decided."""
        return self.counterexample is None and self.n_passed > 0

    def raise_if_failed(self) -> None:
        """Raise an AssertionError that holds this report, unless it passed."""
        __tracebackhide__ = True
        if not self.passed:
            raise AssertionError(self)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        verdict = "FAILED" if self.counterexample else "passed" if self.passed else "UNDECIDED"
        summary = (
            f"{self.subject} {verdict}: right on {self.n_passed} instances, "
            f"{self.n_undecided} undecided"
        )
        if self.worst_error:
            summary += f"; worst error among those {self.worst_error:.1e}"
        if self.n_fused:
            summary += f"; discarded {self.n_discarded} of {self.n_fused} fused edges"
        return f"{summary}\n{self.counterexample}" if self.counterexample else summary
