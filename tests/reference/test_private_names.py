"""Losing a private name of CVXPY costs only what needs that name."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cvxpy as cp
import pytest

# Modules and classes that CVXPY does not export. Its private attributes are found in its source.
MODULES = ["atoms", "reductions", "expressions"]
CLASSES = [
    "AddExpression", "AffAtom", "Atom", "Concatenate", "DivExpression", "Equality", "Hstack",
    "Inequality", "MulExpression", "NegExpression", "PartialProblem", "PerspectiveAtom", "Promote",
    "Sum", "SuppFuncAtom", "Vstack", "Wrap", "decomp_quad", "special_index",
    "INF_OR_UNB", "SOLUTION_PRESENT", "num_attributes", "sparse_idx",
]  # fmt: skip

SCRIPT = """
import json

import cvxpy as cp
import numpy as np

import proxcert as pc

assert hasattr(cp.Variable(), "_value_renamed")
c = np.array([3.0, -1.0])
x = cp.Variable(2)
y = cp.Variable(2)
s = cp.Variable(nonneg=True)
fit = cp.sum_squares(x - c) / 2
pair = pc.ClusteringProblem([[0.0], [4.0]], pc.Graph(2, [[0, 1]]))
lasso = pc.SumOfNorms(c, [pc.Term(np.eye(2))])


def least(objective, *constraints):
    return cp.Problem(cp.Minimize(objective), list(constraints))


def by_dual(problem):
    dual = pc.reference.dualize(problem)
    dual.latex()
    optimum = dual.problem.solve(solver="CLARABEL")
    dual.recover()
    return optimum


def bound(problem):
    problem.solve(solver="CLARABEL")
    return pc.reference.certify(problem).bound


def letters():
    design = cp.Constant(np.array([[1.0, 2], [3, 4]]), name="K")
    return sorted(pc.reference.dualize(least(cp.norm1(design @ x))).symbols)


z = cp.Variable(2, complex=True)
calls = {
    "solve": lambda: pc.reference.solve(pair, 1.0).objective,
    "solve_dual": lambda: pc.reference.solve_dual(pair, 1.0).objective,
    "solve a sum of norms": lambda: pc.reference.solve(lasso, 1.0).objective,
    "lambda_max": lambda: pc.reference.lambda_max(pair),
    "certify": lambda: bound(least(fit + cp.norm1(x))),
    "lasso": lambda: by_dual(least(fit + cp.norm1(x))),
    "domain": lambda: by_dual(least(fit + cp.Parameter(nonneg=True, value=0) * x[1] ** 1.5)),
    "cone": lambda: by_dual(least(fit, cp.SOC(cp.Constant(1), x[:1]))),
    "quad_form": lambda: by_dual(least(fit, cp.quad_form(x, np.diag([1, 0])) <= 1)),
    "linear atoms": lambda: by_dual(least(fit, cp.diag(cp.diag(cp.hstack([x[[0]], -x[1:]]))) <= 1)),
    "perspective": lambda: by_dual(least(fit + cp.perspective(cp.norm1(x), s), s == 1)),
    "conic": lambda: by_dual(least(fit + cp.dotsort(x, [1]))),
    "complex": lambda: by_dual(least(cp.sum_squares(z - 1j))),
    "suppfunc": lambda: bound(least(fit + cp.suppfunc(y, [cp.abs(y) <= 1])(x))),
    "quadrature": lambda: by_dual(least(fit, cp.RelEntrConeQuad(x[:1], x[1:], y[:1], 2, 2))),
    "letters": letters,
}
outcomes = {}
for name, call in calls.items():
    try:
        outcomes[name] = call()
    except Exception as error:
        outcomes[name] = f"{type(error).__name__}: {error}"
print(json.dumps(outcomes))
"""


def copy_with_private_names_changed(folder):
    """A CVXPY that works as before, in which no private name is what it was."""
    package = folder / "cvxpy"
    ignored = shutil.ignore_patterns("tests", "__pycache__")
    shutil.copytree(Path(cp.__file__).parent, package, ignore=ignored)
    for module in MODULES:
        (package / module).rename(package / f"{module}_renamed")
    sources = {path: path.read_text(encoding="utf-8") for path in package.rglob("*.py")}
    attributes = re.findall(r"(?:self\.|def )(_[a-z]\w*)", "".join(sources.values()))
    names = {*attributes, *MODULES, *CLASSES}

    def renamed(match):
        return match[0] + "_renamed" if match[0] in names else match[0]

    for path, source in sources.items():
        path.write_text(re.sub(r"\w+", renamed, source), encoding="utf-8")


def outcomes_after_renaming(folder):
    copy_with_private_names_changed(folder)
    script = folder / "script.py"  # its folder comes first on the path
    script.write_text(SCRIPT)
    ran = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=folder)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout.splitlines()[-1])


def test_only_what_needs_a_private_name_is_lost(tmp_path):
    outcomes = outcomes_after_renaming(tmp_path)
    optima = {
        "solve": 3,
        "solve_dual": 3,
        "solve a sum of norms": 3,
        "lambda_max": 2,
        "certify": 3,
        "lasso": 3,
        "domain": 0.5,
        "cone": 2,
        "quad_form": 2,
        "linear atoms": 2,
        "perspective": 3,
        "suppfunc": 3,
    }
    assert {name: outcomes[name] for name in optima} == pytest.approx(optima, abs=1e-5)

    purposes = {
        "conic": "dualizing this use of dotsort",
        "complex": "dualizing a complex problem",
        "quadrature": "dualizing the cone RelEntrConeQuad",
    }
    for name, purpose in purposes.items():
        assert outcomes[name].startswith(f"NotImplementedError: {purpose} needs a private part")
    assert outcomes["letters"] == ["A", "x", "y"]  # the name K has become a letter of ours
