"""The `identify` job: from a user's files to a saved model, a table of names and a report."""

from radl_jax.apps.identify.flags import new_flags, request_of
from radl_jax.apps.identify.runner import run

__all__ = ["new_flags", "request_of", "run"]
