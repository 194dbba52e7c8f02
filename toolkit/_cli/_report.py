"""What the cluster command says of the clusters, and apart from that, of the optimisation."""

from collections.abc import Iterable

import numpy as np

import proxcert as pc
from proxcert.model.arrays import Floats, Indices

_RUNNERS_UP = 3
_FEW_VALUES = 12


def clusters(model: "pc.ConvexClustering", with_agreement: bool) -> None:
    """Print the clusters, and how sure they are."""
    labels, counts = model.labels_, []
    if model.outliers == "attach":
        counts.append(f"{model.attached_.sum()} joined the cluster next to them")
    if model.outliers == "label" or (labels < 0).any():
        counts.append(f"{(labels < 0).sum()} in no cluster, labelled -1")
    print(f"Rows: {len(labels)} ({'; '.join(counts)})")
    print(f"Clusters: {model.n_clusters_}")
    print("Cluster sizes:", _listed(np.bincount(labels[labels >= 0]), "d"))
    table = model.candidates().columns
    scores = dict(zip(table["n_clusters"].tolist(), table["score"].tolist(), strict=True))
    own = scores.pop(model.n_clusters_, 0)
    others = ", ".join([f"{k} ({score:.2f})" for k, score in scores.items()][:_RUNNERS_UP])
    print(f"Score of this number (0 to 1): {own:.2f}; runners-up: {others or 'none'}")
    if model.n_clusters_ > 1:
        print("Evidence (sampling noise seldom passes 0):", _listed(model.evidence_, ".1f"))
    else:
        print("Evidence: no split was made")
    if with_agreement:
        print("Agreement over resamples (doubt any under 0.8):", _listed(model.agreement(), ".2f"))
    else:
        print("Pass --agreement to see how well each cluster comes back in resamples.")


def categories(X: Floats, names: list[str], labels: Indices) -> None:
    """Name each column of few values that the clusters follow, as they may be only its doing."""
    for name, column in zip(names, X.T, strict=True) if len(names) > 1 else ():
        seen = ~np.isnan(column) & (labels >= 0)
        values, codes = np.unique(column[seen], return_inverse=True)
        if 1 < len(values) <= _FEW_VALUES:
            table = np.zeros((labels.max() + 1, len(values)))
            np.add.at(table, (labels[seen], codes), 1)
            if (
                len(np.unique(table.argmax(axis=1))) > 1
                and table.max(axis=1).sum() > 0.99 * seen.sum()
            ):
                print(
                    f"The clusters follow {name!r}, which has only {len(values)} values. "
                    f"If it is a category, pass --ignore {name!r}."
                )


def optimisation(model: "pc.ConvexClustering") -> None:
    """Print how well the path was solved where it was cut."""
    path, levels = model.path_, np.unique(model.levels_)
    print("\nThe optimisation, which says nothing of whether the clusters are real")
    if projection := model._projection:
        advice = "" if projection.is_exact else " Pass --components all to solve every column."
        print(projection.statement() + advice)
    print("Graph:", model.graph_.summary())
    print("Stabilities along the path (0 to 1):", _listed(model.stabilities_, ".2f"))
    for level in levels:
        which = _listed(np.flatnonzero(model.levels_ == level), "d")
        print(
            f"λ (lambda) {path.lambdas[level]:.6g}, duality gap {path.gaps[level]:.2g} "
            f"(relative {path.relative_gaps[level]:.2g})"
            + (f": cluster {which}" if len(levels) > 1 else "")
        )
    verdict = "proved exact" if model.proved_ else "not proved; it holds to the gap"
    print(f"The optimiser's partition at the cut: {verdict}")


def _listed(values: Iterable[object], style: str) -> str:
    return ", ".join(format(value, style) for value in values)
