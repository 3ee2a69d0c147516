"""`unified` without one of its parts, as in `--methods=radl_jax.methods.ablations:no_texture`."""

import dataclasses

from radl_jax.methods.recommended import unified, variant

no_shape = variant({}, {"shape_weight": 0.0})
no_texture = variant({}, {"texture_weight": 0.0})
no_pooling = variant({}, {"robust": False})
no_alignment = variant({}, {"reach": 0})
no_coding = variant({"ridge": 1e6}, {})
no_whitening = variant({"damping": 1e6}, {})
no_atoms = dataclasses.replace(unified, learn=None)
