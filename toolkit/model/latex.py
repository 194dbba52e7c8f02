"""A sum of norms and its dual, written out."""

from collections.abc import Sequence

from proxcert.model.term import Term


def latex(terms: Sequence[Term], weighted: bool, bounded: bool) -> str:
    """An ``aligned`` block, with W only if ``weighted``, and bounds only if ``bounded``."""
    loss, conjugate = r"\tfrac12 \|A - X\|_F^2", r"\langle U, X \rangle - \tfrac12 \|U\|_F^2"
    if weighted:
        loss = r"\tfrac12 \sum_{ij} W_{ij} (A_{ij} - X_{ij})^2"
        where = "W_{ij} > 0" if bounded else "ij"
        conjugate = (
            rf"\sum_{{{where}}} \Big(U_{{ij}} X_{{ij}} - \frac{{U_{{ij}}^2}}{{2 W_{{ij}}}}\Big)"
        )
    if bounded:
        conjugate += r" + \sum_{W_{ij} = 0} \min(U_{ij}\, l_j,\ U_{ij}\, h_j)"

    penalties, adjoints, limits = [], [], []
    for k, term in enumerate(terms, 1):
        t = f"_{{{k}}}" if len(terms) > 1 else ""
        on_rows = term.on == "rows"
        group = "g,:" if on_rows != term.across else ":,g"
        norm, dual_norm = term.norm.symbol, term.norm.dual_symbol
        image = f"L{t} A" if on_rows else rf"A L{t}^\top"
        weight = f"w_{{{k},g}}" if t else "w_g"
        penalties.append(rf" + \lambda \sum_g {weight} \|({image})_{{{group}}}\|_{{{norm}}}")
        adjoints.append(rf"L{t}^\top F{t}" if on_rows else f"F{t} L{t}")
        limits.append(rf"\|(F{t})_{{{group}}}\|_{{{dual_norm}}} \le \lambda {weight}")

    lines = [rf"\text{{primal}}\quad \min_A \ & {loss}{''.join(penalties)}"]
    if bounded:
        lines.append(r"\text{subject to} \ & l_j \le A_{ij} \le h_j \text{ where } W_{ij} = 0")
    lines.append(rf"\text{{dual}}\quad \max_F \ & {conjugate}")
    constraints = r", \quad ".join([f"U = {' + '.join(adjoints) or 0}", *limits])
    lines.append(rf"\text{{subject to}} \ & {constraints}")
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"
