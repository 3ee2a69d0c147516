"""Running methods over protocols, and reporting what they did. All of it runs on the host."""

from radl_jax.apps.evaluation.journal import FILES
from radl_jax.apps.evaluation.planning import Experiment, Options
from radl_jax.apps.evaluation.random_splits import evaluate
from radl_jax.apps.evaluation.runner import run

__all__ = ["FILES", "Experiment", "Options", "evaluate", "run"]
