"""Speed, measured side by side with the fastest peers found. See `experiments.benchmark`."""

from radl_jax.apps.benchmark.runner import FILES, PARTS, run

__all__ = ["FILES", "PARTS", "run"]
