import jax
import numpy as np
import pytest

from radl_jax.apps import failures

TOO_MANY = 2**48  # more than an address space holds, and fewer than XLA refuses as a shape


def in_numpy(*_):
    return np.ones(TOO_MANY)


def in_xla():
    jax.numpy.ones(TOO_MANY).block_until_ready()


def in_a_callback():
    jax.pure_callback(in_numpy, np.float32(0)).block_until_ready()


def in_a_reader():
    try:
        in_numpy()
    except Exception as error:
        raise ValueError("the file is damaged") from error


@pytest.mark.parametrize("work", [in_numpy, in_xla, in_a_callback, in_a_reader])
def test_running_out_of_memory_is_one_line(work, caplog):
    with (
        pytest.raises(SystemExit, match=r"^error: out of memory.*$"),
        failures.reported(lambda: False),
    ):
        work()
    assert not caplog.records


@pytest.mark.parametrize(
    ("error", "asked"),
    [(jax.errors.JaxRuntimeError("INTERNAL: a bug"), False), (MemoryError(), True)],
)
def test_a_traceback_is_kept_for_a_bug_and_on_request(error, asked):
    with pytest.raises(type(error)), failures.reported(lambda: asked):
        raise error
