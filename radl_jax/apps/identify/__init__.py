"""The `identify` job: from a user's files to a saved model, a table of names and a report."""

from radl_jax.apps.identify.request import ROLES, Request
from radl_jax.apps.identify.runner import run

__all__ = ["ROLES", "Request", "run"]
