"""Mixed error coding (Liang and Li, IJCAI 2015)."""

from radl_jax.mec.callback import maxflow_cut
from radl_jax.mec.classification import Classification, Gallery, History, classify, history, prepare
from radl_jax.mec.primal_dual import device_cut
from radl_jax.mec.structure import structural_error
from radl_jax.mec.support import (
    CertifiedCut,
    Cut,
    apply_cut,
    cut_energy,
    default_smoothness,
    occlusion_costs,
)

CUTS: dict[str, Cut] = {"maxflow": maxflow_cut, "device": device_cut}

__all__ = [
    "CUTS",
    "CertifiedCut",
    "Classification",
    "Cut",
    "Gallery",
    "History",
    "apply_cut",
    "classify",
    "cut_energy",
    "default_smoothness",
    "device_cut",
    "history",
    "maxflow_cut",
    "occlusion_costs",
    "prepare",
    "structural_error",
]
