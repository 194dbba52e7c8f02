"""Letters for the leaves of a problem and its dual, and what each one holds."""

import re
import unicodedata
from collections.abc import Hashable, Iterator
from fractions import Fraction
from hashlib import sha1
from itertools import count
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from proxcert.reference._duality.inputs import nodes
from proxcert.reference._duality.internals import is_named_constant

_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|iota|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|phi|"
    "chi|psi|omega|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Phi|Psi|Omega"
)
_SPELLINGS = {"lam": "lambda", "lamb": "lambda", "lambd": "lambda", "eps": "epsilon"}

# For each role, the names of scalars, of vectors and of matrices.
_NAMES = {
    "conjugate": ("s t", "y z u v", "Y U V"),
    "inequality": ("mu eta", "mu eta xi", "Lambda Gamma"),
    "equality": ("nu omega", "nu omega", "Theta Omega"),
    "cone": ("tau sigma", "zeta psi phi", "Z Psi Phi"),
    "variable": ("r", "x w", "X W"),
    "parameter": ("lambda gamma", "p q", "P Q"),
    "constant": ("alpha beta kappa rho delta", "b c d a f g h", "A B C D E F G H"),
}
_ROLES: dict[str | None, str] = {  # of a multiplier, by its kind of constraint
    None: "conjugate",
    **dict.fromkeys(["Inequality", "NonNeg", "NonPos"], "inequality"),
    **dict.fromkeys(["Equality", "Zero"], "equality"),
}


def as_latex(name: str) -> str:
    r"""A user's name in LaTeX: ``beta_1`` is ``\beta_{1}``, and a word is upright."""
    if name.startswith("\\"):
        return name
    if parts := re.fullmatch(r"([A-Za-z]+)(?:_?(\d+)|_([A-Za-z]+)|_)", name):
        index = parts[2] or (parts[3] and as_latex(parts[3]))
        return as_latex(parts[1]) + (f"_{{{index}}}" if index else "")
    name = _SPELLINGS.get(name) or _spelled(name)
    if re.fullmatch(_GREEK, name):
        return "\\" + name
    if re.fullmatch("[A-Za-z]", name):
        return name
    return r"\mathrm{" + re.sub(r"[^\w.]+|_", lambda _: r"\_", name) + "}"


def _spelled(name: str) -> str:
    """The name of a Greek letter that is written as itself."""
    words = unicodedata.name(name, "").lower().split() if len(name) == 1 else []
    if words[:1] != ["greek"]:
        return name
    word = words[-1].replace("lamda", "lambda")
    return word.capitalize() if name.isupper() else word


def _is_named(leaf: cp.Expression) -> bool:
    if isinstance(leaf, cp.Constant):
        return is_named_constant(leaf)
    return not re.fullmatch(r"(var|param)\d+", leaf.name())


def _fingerprint(value: Any) -> Hashable:
    """The same for equal arrays, which CVXPY wraps anew at each use."""
    parts = [value]
    if hasattr(value, "toarray"):
        rows, columns, entries = sparse.find(value)
        parts = [rows.astype(int), columns.astype(int), entries]
    return value.shape, *(sha1(np.ascontiguousarray(part).data).digest() for part in parts)


class Symbols:
    """Gives each leaf a letter of its own. The user's names come first."""

    def __init__(self, primal: cp.Problem) -> None:
        self.meanings: dict[str, Any] = {}
        self._letters: dict[Hashable, str] = {}
        self._unused: dict[str, Iterator[str]] = {}
        for leaf in nodes(primal):
            if isinstance(leaf, cp.Variable | cp.Parameter | cp.Constant) and _is_named(leaf):
                self.leaf(leaf)

    def multiplier(self, like: cp.Variable, constraint: str | None) -> cp.Variable:
        """A named copy of a dual variable, which belongs to this kind of constraint or to none."""
        role = _ROLES.get(constraint, "cone")
        name = self._new_name(role, like.ndim)
        y = cp.Variable(like.shape, name=name, symmetric=like.attributes["symmetric"])
        self.leaf(y)
        return y

    def knows(self, x: cp.Variable) -> bool:
        """Whether a variable has a letter."""
        return x.id in self._letters

    def leaf(self, leaf: cp.Expression) -> str:
        """The letter of a variable, a parameter or an array."""
        name = leaf.name() if _is_named(leaf) else None
        if isinstance(leaf, cp.Constant):
            return self.array(leaf.value, name)
        role = "variable" if isinstance(leaf, cp.Variable) else "parameter"
        return self._letter(leaf.id, leaf, role, name)

    def array(self, value: Any, name: str | None = None) -> str:
        """The letter of an array, or of its transpose if that has one."""
        key = _fingerprint(value)
        is_new = key not in self._letters and value.ndim == 2 and not name
        if is_new and (letter := self._letters.get(_fingerprint(value.T))):
            return letter + r"^\top"
        return self._letter(key, value, "constant", name)

    def number(self, value: float) -> str:
        """A non-negative number: itself if that is short, or else a letter."""
        if not np.isfinite(value):
            return r"\infty"
        decimal, ratio = f"{value:.4g}", Fraction(value).limit_denominator(10_000)
        is_decimal, is_ratio = (abs(float(x) - value) <= 1e-14 * value for x in (decimal, ratio))
        if is_ratio and ratio.denominator == 1 and value < 1e6:
            return str(ratio)
        if (
            is_ratio
            and ratio.numerator < 100
            and (ratio.denominator in (2, 4, 8) or not is_decimal)
        ):
            return rf"\tfrac{{{ratio.numerator}}}{{{ratio.denominator}}}"
        if is_decimal:
            return re.sub(r"e\+?(-?)0*(\d+)", r" \\cdot 10^{\1\2}", decimal)
        return self._letter(("number", f"{value:.14g}"), value, "constant", None)

    def _new_name(self, role: str, ndim: int) -> str:
        names = _NAMES[role][min(ndim, 2)]
        if names not in self._unused:
            self._unused[names] = (f"{n}{k or ''}" for k in count() for n in names.split())
        return next(name for name in self._unused[names] if as_latex(name) not in self.meanings)

    def _letter(self, key: Hashable, meaning: Any, role: str, name: str | None) -> str:
        if key not in self._letters:
            stem = as_latex(name or self._new_name(role, getattr(meaning, "ndim", 0)))
            choices = (f"{{{stem}}}_{{{k}}}" if k > 1 else stem for k in count(1))
            letter = next(choice for choice in choices if choice not in self.meanings)
            self._letters[key], self.meanings[letter] = letter, meaning
        return self._letters[key]
