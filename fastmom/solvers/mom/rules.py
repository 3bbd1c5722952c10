"""The step rules, which move a player's coefficients on the working set.

The solver and the norm are values, so that they all share one compiled loop. `fit.mom` passes a
`solver` of None, which compiles coordinate descent and nothing else.
"""

from typing import NamedTuple

from fastmom.jit import Array, inlined, routine
from fastmom.kernels.admm import admm_step
from fastmom.kernels.steps import (
    Block,
    Memory,
    coordinate_step,
    new_memory,
    proximal_gradient_step,
    subgradient_step,
)
from fastmom.solvers.working_set import WorkingSet

CD, ADMM, ISTA, FISTA, SUBGRADIENT = range(5)  # the indices of `options.SOLVERS`


class Players(NamedTuple):
    work: WorkingSet  # with ascending members
    coef: Array  # a row for each player, with the intercept last
    memories: tuple[Memory, Memory]


@routine
def new_players(work: WorkingSet, coef: Array, solver: int) -> Players:
    shape, fista, admm = work.panel.shape, solver == FISTA, solver == ADMM
    memories = new_memory(shape, coef, fista, admm), new_memory(shape, coef, fista, admm)
    return Players(work, coef, memories)


@inlined
def take_step(
    players: Players, solver: int | None, player: int, block: Block, level: float
) -> None:
    """One step of `player` on ½·Σ weights·residual² + level·norm(coef)."""
    norm, coef, memory = players.work.penalty.norm, players.coef[player], players.memories[player]
    if solver is None:  # noqa: SIM114 (Numba drops the other branches only after a test by itself)
        coordinate_step(block, norm, level, coef)
    elif solver == CD:
        coordinate_step(block, norm, level, coef)
    elif solver == ADMM:
        admm_step(block, norm, level, coef, memory)
    elif solver == SUBGRADIENT:
        subgradient_step(block, norm, level, coef, memory)
    else:
        proximal_gradient_step(block, norm, level, coef, memory)
