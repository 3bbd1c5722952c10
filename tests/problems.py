"""Shared helpers: the ways to store a matrix."""

import numpy as np
import scipy.sparse

LAYOUTS = {
    "C": np.ascontiguousarray,
    "F": np.asfortranarray,
    "csr": scipy.sparse.csr_array,
    "csc": scipy.sparse.csc_array,
}
