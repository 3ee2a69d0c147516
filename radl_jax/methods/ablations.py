"""`unified` without one of its parts, as in `--methods=radl_jax.methods.ablations:no_texture`."""

import dataclasses

from radl_jax.methods.unified import unified

no_shape = unified.having(shape_weight=0.0)
no_texture = unified.having(texture_weight=0.0)
no_pooling = unified.having(robust=False)
no_alignment = unified.having(reach=0)
no_coding = unified.having(ridge=1e6)
no_whitening = unified.having(damping=1e6)
no_atoms = dataclasses.replace(unified, learn=None)
