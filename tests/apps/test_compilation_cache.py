import atexit
import os

import jax
import numpy as np
import pytest
from jax._src import compilation_cache as jax_cache

from radl_jax.apps import compilation_cache

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a run with the user's folder or none, and returns what it would do on ending."""
    before, at_exit = dict(jax.config.values), []
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(atexit, "register", lambda *call: at_exit.append(call))
    monkeypatch.setattr(jax_cache, "get_executable_and_time", jax_cache.get_executable_and_time)

    def enable(folder=None):
        jax.config.update("jax_compilation_cache_dir", folder and str(folder))
        jax_cache.reset_cache()
        compilation_cache.enable()
        return lambda: [call(*rest) for call, *rest in at_exit if call is compilation_cache.prune]

    yield enable
    for name, value in before.items():
        if jax.config.values[name] != value:
            jax.config.update(name, value)
    jax_cache.reset_cache()


def run_a_program():
    jax.clear_caches()
    assert float(jax.jit(lambda x: 2 * x)(np.float32(3))) == 6


@pytest.mark.parametrize("name", ["radl_jax", "users"])
def test_a_torn_entry_is_written_anew_without_a_word(start, tmp_path, name):
    start(tmp_path / name if name == "users" else None)
    run_a_program()
    (entry,) = (tmp_path / name).iterdir()
    for torn in (b"", entry.read_bytes()[:100], bytes(1000)):
        entry.write_bytes(torn)
        run_a_program()
        assert jax_cache.decompress_executable(entry.read_bytes())


def fill(folder, *names):
    folder.mkdir(exist_ok=True)
    for age, name in enumerate(names):
        with (folder / name).open("wb") as file:
            file.truncate(compilation_cache.MAX_BYTES // 3 + 1)
        os.utime(folder / name, (1000 - age, age))


def test_our_folder_keeps_the_entries_used_last(start, tmp_path):
    folder = tmp_path / "radl_jax"
    fill(folder, "a-cache", "b-cache", "c-cache")
    end = start()
    assert {path.name for path in folder.iterdir()} == {"a-cache", "b-cache"}
    run_a_program()
    (entry,) = folder.glob("jit*")
    fill(folder, "d-cache", "a-cache", "b-cache")
    end()
    assert {path.name for path in folder.iterdir()} == {entry.name, "d-cache", "a-cache"}


def test_a_users_folder_is_never_pruned(start, tmp_path):
    fill(tmp_path / "users", "a-cache", "b-cache", "c-cache")
    start(tmp_path / "users")()
    assert len(list((tmp_path / "users").iterdir())) == 3
