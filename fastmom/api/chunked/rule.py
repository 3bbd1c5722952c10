"""What the search learns on the sample is a rule, by which each chunk judges its rows."""

from typing import NamedTuple

import numpy as np

from fastmom.api.chunked.chunks import Chunk
from fastmom.api.chunked.sample import Sample
from fastmom.api.data import to_source
from fastmom.api.labels import encode
from fastmom.jit import SERIAL, Array, frozen
from fastmom.solvers.copies import observations
from fastmom.solvers.design import Design, raw_design
from fastmom.solvers.options import NO_VALUES, Options
from fastmom.solvers.robust.criterion import Candidate, Moments, Noise, expectation
from fastmom.solvers.robust.descent import Found
from fastmom.solvers.robust.problem import Problem, dense_coef, marginal_of, new_problem
from fastmom.solvers.robust.screen import (
    CROWD_WEIGHT,
    RADIUS,
    Reference,
    Screen,
    classify_rows,
    distances_from,
    screen_rows,
)
from fastmom.solvers.robust.search import EVERY_PROPOSAL, search
from fastmom.solvers.robust.tableau import given_model
from fastmom.solvers.robust.trust import LEAST_TRUST, rows_to_fit, trusted_weights
from fastmom.solvers.standardize import (
    LIMIT,
    Response,
    standardize_by,
    standardize_response,
    summarize_columns,
)
from fastmom.solvers.units import standard_start


class Judged(NamedTuple):
    """A chunk, under a rule."""

    problem: Problem
    candidate: Candidate
    moments: Moments
    counts: Array
    weights: Array  # in observations
    used: Array  # those of the rows to fit, and 0 for the others


class Rule(NamedTuple):
    """It is sent to the workers, so it holds nothing by row. The model is in standard units."""

    summary: Array  # of the columns
    response: Response
    reference: Reference
    crowds: list[tuple[Array, float]]  # the centre of each, and its discount
    placeholders: list[tuple[Array, int]]  # x and y of each, and the place of the copy that counts
    dropped: Array  # the labels of the blocks that are left out
    largest_weight: float
    unit_weight: float
    template: Problem
    coef: Array
    intercept: float
    noise: Noise
    moderate: bool  # whether moderate misses are fitted: see `robust.trust`

    def judge(self, chunk: Chunk) -> Judged:
        """The rows must have positive weights."""
        weights = chunk.weights / self.largest_weight * self.unit_weight
        for row, place in self.placeholders:
            copies = _copies_of(row, chunk)
            weights[copies[chunk.place[copies] != place]] = 0.0
        if len(self.dropped):
            labels, codes = encode(chunk.labels, "blocks")
            weights[np.isin(labels, self.dropped)[codes]] = 0.0
        columns, discount = standardize_by(design_of(chunk.X), self.summary), np.ones(len(weights))
        for center, level in self.crowds:
            distance = distances_from(columns.design, self.reference.precision, center)
            np.minimum(discount, level, out=discount, where=distance <= RADIUS)
        screen = classify_rows(columns, self.reference, discount)
        with np.errstate(over="ignore"):
            y = np.clip((chunk.y - self.response.center) / self.response.scale, -LIMIT, LIMIT)
        problem = self.template._replace(
            design=screen.design,
            y=y,
            weights=weights * screen.discount,
            kind=screen.kind,
            near=screen.near,
        )
        model = given_model(problem, self.coef, self.intercept)
        candidate, moments, counts = expectation(problem, model, self.noise)
        used = trusted_weights(problem, candidate, weights, LEAST_TRUST)[self.moderate]
        return Judged(problem, candidate, moments, counts, weights, used)


class Searched(NamedTuple):
    """The client's side of a rule."""

    rows: Chunk
    problem: Problem  # on those rows
    found: Found
    weights: Array  # in observations
    used: Array  # those of the rows to fit, and 0 for the others


def design_of(X: Array) -> Design:
    return raw_design(to_source(X), SERIAL, np.zeros(1, np.bool_))


def _copies_of(row: Array, chunk: Chunk) -> Array:
    rows = np.flatnonzero(chunk.y == row[-1])
    return rows[(chunk.X[rows] == row[:-1]).all(axis=1)]


def _without_placeholders(rows: Chunk) -> tuple[Chunk, list[tuple[Array, int]]]:
    """The rows with one copy of each placeholder, and `Rule.placeholders`."""
    counted = observations(design_of(rows.X), frozen(rows.y), NO_VALUES)[2]
    if counted.all():
        return rows, []
    distinct = np.unique(np.column_stack([rows.X[~counted], rows.y[~counted]]), axis=0)
    rows = rows.take(counted)
    return rows, [(row, rows.place[_copies_of(row, rows)[0]]) for row in distinct]


def _crowd(screen: Screen, X: Array, row: int, ratio: float) -> tuple[Array, float]:
    """Its centre, and its discount among `ratio` times the rows: CROWD_WEIGHT does not grow."""
    Z, precision = screen.design.Z, screen.reference.precision
    center = (X[row] - Z.center) * Z.inv_scale
    members = distances_from(screen.design, precision, center) <= RADIUS
    excess = max(screen.discount[members].sum() - CROWD_WEIGHT, 0.0)
    return center, (CROWD_WEIGHT / ratio + excess) / members.sum()


def learn_rule(sample: Sample, options: Options, dropped: Array) -> tuple[Rule, Searched]:
    """Search the sample, as `robust.pipeline` searches all the rows."""
    centered, seed = options.fit_intercept, options.seed
    rows, placeholders = _without_placeholders(sample.rows)
    weights = rows.weights / rows.weights.max()
    weights *= weights.sum() / np.square(weights).sum()
    summary = summarize_columns(design := design_of(rows.X), centered, seed)
    screen = screen_rows(standardize_by(design, summary), centered)
    response, Z = standardize_response(frozen(rows.y), centered, seed), screen.design.Z
    problem = new_problem(screen, response, weights, options)
    problem = problem._replace(
        marginal=marginal_of(problem.y, problem.weights, len(weights), False, seed)
    )
    found = search(problem, standard_start(Z, response, options), EVERY_PROPOSAL)
    used, model = rows_to_fit(problem, found.best, weights)[0], found.best.model
    good = trusted_weights(problem, found.best, weights, LEAST_TRUST)[0]
    template = problem._replace(design=None, y=None, weights=None, kind=None, near=None)  # type: ignore[arg-type]
    rule = Rule(
        summary=summary,
        response=response._replace(values=np.empty(0)),
        reference=screen.reference,
        crowds=[_crowd(screen, rows.X, i, sample.ratio) for i in screen.reference.centers],
        placeholders=placeholders,
        dropped=dropped,
        largest_weight=sample.largest_weight,
        unit_weight=sample.unit_weight,
        template=template._replace(singled_out=np.empty(0, np.int64)),
        coef=dense_coef(model, Z.n_cols),
        intercept=model.intercept,
        noise=found.best.noise,
        moderate=bool((used > good).any()),
    )
    return rule, Searched(rows, problem, found, weights, used)
