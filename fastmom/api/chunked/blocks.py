"""The verdict on the caller's blocks, from the cross products of each."""

import functools
import itertools

import numpy as np

from fastmom.api.chunked.chunks import Chunk, Chunks
from fastmom.api.chunked.products import ByLabel, equivalent_rows
from fastmom.api.chunked.rule import Rule, design_of
from fastmom.api.labels import encode
from fastmom.api.options import Shape, check_options
from fastmom.jit import Array, frozen
from fastmom.kernels.matrix import gather
from fastmom.solvers.block_verdict import Verdict, balanced_weights, judge_blocks


def _block_sums(rule: Rule, columns: Array, chunk: Chunk) -> tuple[ByLabel, ByLabel]:
    """For each block's other rows and its trusted ones: the products, and the squared weights."""
    judged, (labels, codes) = rule.judge(chunk), encode(chunk.labels, "blocks")
    groups, m = 2 * codes + (judged.used > 0), len(columns)
    rows, panel = groups.argsort(kind="stable"), np.ones((m + 2, len(groups)))
    gather(judged.problem.design.Z, np.arange(len(rows)), columns, panel)
    panel[m] = judged.candidate.model.residual
    panel = (panel * np.sqrt(judged.weights)).take(rows, axis=1)
    edges = groups[rows].searchsorted(np.arange(2 * len(labels) + 1))
    products = np.array([panel[:, a:b] @ panel[:, a:b].T for a, b in itertools.pairwise(edges)])
    squares = np.bincount(groups, judged.weights**2, len(products))
    return ByLabel(labels, products.reshape(-1, 2, m + 2, m + 2)), ByLabel(
        labels, squares.reshape(-1, 2)
    )


def judge_chunked_blocks(chunks: Chunks, rule: Rule, columns: Array) -> tuple[Array, Verdict]:
    """The labels, and the verdict by least squares on `columns`, which include the rule's."""
    products, squares = chunks.sum(functools.partial(_block_sums, rule, columns))
    check_options("fit", Shape(1, 1, len(products.labels)))  # enough blocks for a vote
    rows, weights = equivalent_rows(products.values)
    block, trusted, _ = present = np.nonzero(weights)
    rows, weights = rows[present], weights[present]
    counts = weights**2 * (len(columns) + 2) / squares.values[block, trusted]  # Kish's
    X, block = np.zeros((len(rows), len(columns) + 1)), frozen(block.copy())
    X[:, :-1] = rows[:, :-1]  # a design needs a column, even for an empty model
    y = rows[:, -1] + X[:, :-1] @ rule.coef[columns] + rule.intercept
    weights, centered = balanced_weights(block, frozen(weights))[0], rule.template.centered
    return products.labels, judge_blocks(
        design_of(X), y, np.arange(len(columns)), centered, block, weights, trusted > 0, counts
    )
