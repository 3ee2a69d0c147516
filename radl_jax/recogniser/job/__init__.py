"""The `identify` job: from a user's files to a saved model, a table of names and a report."""

from radl_jax.recogniser.job.request import ROLES, Request
from radl_jax.recogniser.job.runner import run

__all__ = ["ROLES", "Request", "run"]
