"""Methods that compile in no time, and whose answers a test can work out for itself."""

import jax.numpy as jnp
from jax.ops import segment_min

from radl_jax.methods import Method, Prediction, Settings


def _nearest(gallery, probe, settings):
    distances = jnp.linalg.norm(gallery.samples - probe, axis=1)
    return Prediction(segment_min(distances, gallery.labels, settings.num_classes))


def _moody(gallery, probe, settings):
    """The first pixel asks for an unconverged solve (1) or for NaN (2)."""
    costs = _nearest(gallery, probe, settings).class_residuals
    return Prediction(jnp.where(probe[0] == 2, jnp.nan, costs), converged=probe[0] != 1)


nearest = Method(classify=_nearest)
moody = Method(classify=_moody)
miscounting = Method(classify=lambda gallery, probe, settings: Prediction(probe[:3]))
counting = Method(
    classify=_nearest,
    learn=lambda external, gallery, settings: {"atoms": external.probes.samples[: settings.atoms]},
    defaults=Settings(atoms=26),
)
