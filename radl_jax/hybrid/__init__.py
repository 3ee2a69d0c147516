"""A pretrained network, made robust by an auxiliary dictionary and a support, with `unified`."""

from radl_jax.hybrid.recognition import Model, Recognition, classify, enrol

__all__ = ["Model", "Recognition", "classify", "enrol"]
