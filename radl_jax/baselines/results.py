"""The result of the baselines that code a probe with neither weights nor a support."""

from typing import NamedTuple

from jax import Array


class Classification(NamedTuple):
    """What a baseline found, under the names that `radl` and `mec` use.

    Attributes:
        label: The class with the smallest residual; -1 for non-finite input, a zero probe, or a
            code that has nothing of that class.
        class_residuals: Each class's residual, by the method's own rule.
        code: The gallery's coefficients, then any auxiliary dictionary's.
        converged: Whether the input was valid, and any iteration came to rest.
        errors: The sparse errors e, one for each feature; None for a method that has none.
    """

    label: Array
    class_residuals: Array
    code: Array
    converged: Array
    errors: Array | None = None
