"""The step rules. A rule holds the columns and both players' coefficients, and is chosen by type.

`Sweep` compiles coordinate descent on the ℓ1 norm and nothing else. `Stepper` holds any solver
and any norm as values, so that they all share one compiled loop.
"""

from typing import Any, NamedTuple

import numba

from fastmom.jit import Array, by_type, kernel
from fastmom.kernels.admm import admm_step
from fastmom.kernels.linalg import copy
from fastmom.kernels.norms import L1, Norm
from fastmom.kernels.panel import Panel
from fastmom.kernels.steps import (
    CARRIED_BY_ROW,
    Block,
    Memory,
    coordinate_step,
    new_memory,
    proximal_gradient_step,
    subgradient_step,
)

CD, ADMM, ISTA, FISTA, SUBGRADIENT = range(5)  # the indices of `options.SOLVERS`


class Sweep(NamedTuple):
    columns: Panel
    coef: Array  # a row for each player
    norm: Norm
    solver: None


class Stepper(NamedTuple):
    columns: Panel
    coef: Array
    norm: Norm
    solver: int
    memories: tuple[Memory, Memory]


def _new_sweep(columns: Panel, coef: Array, norm: Norm, solver: None) -> Sweep:
    return Sweep(columns, coef, norm, solver)


def _new_stepper(columns: Panel, coef: Array, norm: Norm, solver: int) -> Stepper:
    """Coordinate descent can stall on a norm that is not separable, so FISTA stands in there."""
    solver = FISTA if solver == CD and norm.kind != L1 else solver
    first = new_memory(columns.shape, columns.values, solver == FISTA, solver == ADMM)
    second = new_memory(columns.shape, columns.values, solver == FISTA, solver == ADMM)
    return Stepper(columns, coef, norm, solver, (first, second))


def new_rule(columns: Panel, coef: Array, norm: Norm, solver: int | None) -> Any:
    """A `Sweep` for None, or else a `Stepper`."""
    if solver is None:
        return _new_sweep(columns, coef, norm, solver)
    return _new_stepper(columns, coef, norm, solver)


@by_type(new_rule, allocates=True)
def _new_rule(columns: Any, coef: Any, norm: Any, solver: Any) -> Any:
    return _new_sweep if solver == numba.none else _new_stepper


@kernel
def hand_over(old: Stepper, new: Stepper, solver: int | None) -> None:
    """Pass on the row weights of ADMM's factor, which take several factorisations to learn."""
    if solver is None:
        return
    for player in range(2 if solver == ADMM else 0):
        source, target = old.memories[player].by_row, new.memories[player].by_row
        copy(source[CARRIED_BY_ROW], target[CARRIED_BY_ROW])


def _sweep(rule: Sweep, player: int, block: Block, level: float) -> None:
    coordinate_step(block, rule.norm, level, rule.coef[player])


def _any_step(rule: Stepper, player: int, block: Block, level: float) -> None:
    coef, memory = rule.coef[player], rule.memories[player]
    if rule.solver == CD:
        coordinate_step(block, rule.norm, level, coef)
    elif rule.solver == ADMM:
        admm_step(block, rule.norm, level, coef, memory)
    elif rule.solver == SUBGRADIENT:
        subgradient_step(block, rule.norm, level, coef, memory)
    else:
        proximal_gradient_step(block, rule.norm, level, coef, memory)


_STEPS: dict[type, Any] = {Sweep: _sweep, Stepper: _any_step}


def take_step(rule: Any, player: int, block: Block, level: float) -> None:
    """One step of `player` on ½·Σ weights·residual² + level·norm(coef)."""
    _STEPS[type(rule)](rule, player, block, level)


@by_type(take_step)
def _take_step(rule: Any, player: Any, block: Any, level: Any) -> Any:
    return _STEPS[rule.instance_class]


@kernel
def count_nonzero(coef: Array) -> int:
    count = 0
    for value in coef:
        count += value != 0.0
    return count
