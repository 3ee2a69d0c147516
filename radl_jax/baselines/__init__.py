"""The methods that the two papers compare with, where they are more than an option of RADL.

There is one module a method. `radl_jax.methods` offers them all by name.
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

__all__ = [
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
