"""The methods that the two papers compare with, where they are more than an option of RADL.

There is one module a method, and `radl_jax.methods` offers them all by name. Those that find one
code for a probe classify it into a `label`, `class_residuals`, `code` and `converged`. The others
give a cost for each class, of which `decisions.label_of` takes the least.
"""

from radl_jax.baselines import (
    agl,
    cesr,
    igo_pca,
    ksvd,
    nearest,
    pcrc,
    regression,
    sparse_errors,
    ssec,
    svdl,
)
from radl_jax.baselines.results import Classification

__all__ = [
    "Classification",
    "agl",
    "cesr",
    "igo_pca",
    "ksvd",
    "nearest",
    "pcrc",
    "regression",
    "sparse_errors",
    "ssec",
    "svdl",
]
