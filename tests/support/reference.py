"""Independent answers, by the plainest route: refit every subset, and apply the formulas of the papers."""

import itertools

import numpy as np
import pytest

from modelpick.server.schemas.examples import HALD as HALD

CRITERIA = [
    "aic", "aicc", "bic", "hqic", "sawa_bic", "sawa_bic_sas", "cp", "adjusted_r2", "double_adjusted_r2", "press", "tic",
]  # fmt: skip


def least_squares(x, y):
    """The residuals, leverages and rank, by a singular value decomposition."""
    lengths = np.linalg.norm(x, axis=0)
    u, s, _ = np.linalg.svd(x / np.where(lengths > 0, lengths, 1), full_matrices=False)
    u = u[:, s > 1e-12]
    return y - u @ (u.T @ y), (u**2).sum(axis=1), u.shape[1]


def criteria(x, y, full):
    n = len(y)
    e, h, p = least_squares(x, y)
    full_e, _, full_p = least_squares(full, y)
    rss, full_rss, k = e @ e, full_e @ full_e, p + 1
    s2, variance, unexplained = full_rss / (n - full_p), rss / n, rss / ((y - y.mean()) ** 2).sum()
    deviance = n * (np.log(2 * np.pi * variance) + 1)

    def sawa(w):
        return n * np.log(variance) + 2 * (p + 2) * w - 2 * w * w

    with np.errstate(all="ignore"):
        return {
            "k": k,
            "rss": rss,
            "aic": deviance + 2 * k,
            "aicc": deviance + 2 * k + 2 * k * (k + 1) / (n - k - 1) if n > k + 1 else np.nan,
            "bic": deviance + k * np.log(n),
            "hqic": deviance + 2 * k * np.log(np.log(n)),
            "sawa_bic": sawa(full_rss / rss),
            "sawa_bic_sas": sawa(n * s2 / rss),
            "cp": rss / s2 + 2 * p - n,
            "adjusted_r2": 1 - (n - 1) / (n - p) * unexplained,
            "double_adjusted_r2": 1 - (n - 2) / (n - p - 1) * (n - 1) / (n - p) * unexplained if n > p + 1 else np.nan,
            "press": ((e / (1 - h)) ** 2).sum() if h.max() < 1 - 1e-9 else np.nan,
            "tic": deviance + 2 * ((h * e * e).sum() / variance + ((e * e / variance - 1) ** 2).sum() / (2 * n)),
        }


def design(blocks, terms, n):
    return np.column_stack([np.ones(n), *(blocks[term] for term in terms)])


def every_subset(blocks, y, keep=(), sizes=None, marginality=True):
    """`blocks` maps each term to its columns. Returns the criteria of each candidate, by its terms."""
    full, found = design(blocks, blocks, len(y)), {}
    for size in sizes or range(len(blocks) + 1):
        for terms in itertools.combinations(blocks, size):
            needed = {part for term in terms for part in term.split(":") if part in blocks and marginality}
            if needed | set(keep) <= set(terms):
                found[terms] = criteria(design(blocks, terms, len(y)), y, full)
    return found


def dummies(labels):
    return 1.0 * (np.array(labels)[:, None] == np.unique(labels))


def table(x, y, **more):
    return {"columns": {f"x{j + 1}": column for j, column in enumerate(x.T)} | {"y": y} | more}


def close_to(expected, **tolerance):
    """pytest.approx for a flat dict that also holds text and nulls."""
    return {
        key: pytest.approx(value, **tolerance) if isinstance(value, float) else value for key, value in expected.items()
    }


def numbers(answer, path=""):
    """Every leaf of a JSON answer, by its path."""
    if isinstance(answer, dict | list):
        items = answer.items() if isinstance(answer, dict) else enumerate(answer)
        return {leaf: value for key, part in items for leaf, value in numbers(part, f"{path}/{key}").items()}
    return {path: answer}
