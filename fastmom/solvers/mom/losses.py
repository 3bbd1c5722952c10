"""The two losses. Each says how blocks are ranked and how hard the penalty bears on a step.

Equation numbers refer to Finocchio, Derumigny and Proksch.
"""

from typing import NamedTuple

from fastmom.jit import kernel

# The c of (2.6). The theory needs c > 2, and from c ≈ 5 one block no longer gives the square-root
# Lasso. With μ = 2cα it does here.
C = 2.5
# Where the players coincide all blocks tie. This ranks them by their loss instead.
TIE_BREAK = 1.0 - 2.0**-30


class Loss(NamedTuple):
    """r²/2 + α‖β‖; or with `root`, the game (2.10) over β and σ ≤ `sigma_max`."""

    root: bool
    alpha: float
    sigma_max: float


@kernel
def handicap(loss: Loss, sigma: float, rival_sigma: float) -> float:
    """The κ for which a block's score rises with its own loss − κ·the rival's loss.

    R_c of (2.6) is affine in the two losses, and κ is the ratio of their coefficients.
    """
    sigma, rival_sigma = min(sigma, loss.sigma_max), min(rival_sigma, loss.sigma_max)
    if not loss.root or sigma == rival_sigma:
        return TIE_BREAK
    tilt = (sigma - rival_sigma) / (sigma + rival_sigma)
    return (C + tilt) / (C - tilt)


@kernel
def penalty_level(loss: Loss, sigma: float) -> float:
    """The factor of the norm beside half the mean squared residual, whose root is `sigma`."""
    return loss.alpha * min(sigma, loss.sigma_max) if loss.root else loss.alpha
