import multiprocessing
import os
import stat
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from radl_jax import output
from radl_jax.output import locks


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_a_full_disk_leaves_every_earlier_file_as_it_was(tmp_path, monkeypatch):
    files = tmp_path / "a", tmp_path / "b"
    output.write(dict.fromkeys(files, "old"))
    synced = []

    def fsync(descriptor):
        synced.append(descriptor)
        if len(synced) == 2:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"cannot write .*b: No space"):
        output.write(dict.fromkeys(files, "new"))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old", "b": "old"}


def test_choosing_a_folder_guards_results_and_creates_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (output.choose_folder(None, "x", ["a"]) for _ in range(2))
    assert first != second
    assert not list(tmp_path.iterdir())
    output.write({first / "a": "kept"})
    with pytest.raises(ValueError, match="already holds a: pass `overwrite`"):
        output.choose_folder(first, "x", ["a"])
    assert output.choose_folder(first, "x", ["a"], reuse=True) == first
    assert output.choose_folder(first, "x", ["b"]) == first
    with pytest.raises(OSError, match="cannot write"):
        output.choose_folder(first / "a" / "below", "x", ["a"])


def test_new_files_and_folders_are_private_and_old_ones_keep_their_mode(tmp_path):
    tmp_path.chmod(0o755)
    path = tmp_path / "a" / "b" / ("m" * 255)
    output.write({path: "one"})
    assert [mode(p) for p in (path, *path.parents[:3])] == [0o600, 0o700, 0o700, 0o755]
    for kept in (0o640, 0o664, 0o400):
        path.chmod(kept)
        output.write({path: str(kept)})
        assert (mode(path), path.read_text()) == (kept, str(kept))
    assert names(path.parent) == [path.name]


def test_a_groups_permissions_never_pass_to_another_group(tmp_path, monkeypatch):
    path, groups = tmp_path / "model", set(os.getgroups() if os.getuid() else [1]) - {os.getgid()}
    if not groups:
        pytest.skip("the user has one group")
    output.write({path: "one"})
    os.chown(path, -1, min(groups))
    path.chmod(0o640)
    output.write({path: "two"})
    assert (mode(path), path.stat().st_gid) == (0o640, min(groups))

    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(os, "chown", refuse)
    output.write({path: "three"})
    assert (mode(path), path.read_text()) == (0o600, "three")


def test_a_links_target_is_written(tmp_path):
    link, target = tmp_path / "link", tmp_path / "elsewhere" / "model"
    link.symlink_to("elsewhere/model")
    for text in ("dangling", "replaced"):
        output.write({link: text})
        assert link.is_symlink() and (target.read_text(), mode(target)) == (text, 0o600)


def test_only_regular_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("pipe")
    (tmp_path / "loop").symlink_to("loop")
    for name in ("pipe", "link", "loop"):
        with pytest.raises(OSError, match=f"cannot write .*{name}: it is not a regular file"):
            output.write({tmp_path / name: "text"})
    assert (tmp_path / "pipe").is_fifo()


def test_a_claim_keeps_others_out_by_any_name_and_leaves_nothing(tmp_path):
    path, link = tmp_path / "new" / "model", tmp_path / "link"
    link.symlink_to(path)
    with output.claim([path]), ThreadPoolExecutor() as others:
        writing = others.submit(output.write, {link: "theirs"})
        with pytest.raises(OSError, match="link: another run is using it"), output.claim([link]):
            pass
        assert "another run is using it" in str(writing.exception())
        with output.claim([path.with_name("other")]):
            pass
    assert names(tmp_path) == ["link"]


def test_a_file_that_appeared_since_the_check_is_not_claimed_unasked(tmp_path):
    folder = output.choose_folder(tmp_path, "x", ["a"])
    output.write({folder / "a": "theirs"})
    with (
        pytest.raises(OSError, match="a: it exists"),
        output.claim([folder / "a"], overwrite=False),
    ):
        pass


def test_no_change_made_under_a_claim_is_lost(tmp_path):
    path = tmp_path / "count"
    output.write({path: "0"})

    def add_one(_):
        try:
            with output.claim([path]):
                count = int(path.read_text())
                time.sleep(0.002)
                output.write({path: str(count + 1)})
        except BlockingIOError:
            return 0
        return 1

    with ThreadPoolExecutor(4) as pool:
        added = sum(pool.map(add_one, range(40)))
    assert int(path.read_text()) == added > 20
    assert names(tmp_path) == ["count"]


def test_a_live_runs_draft_is_left_alone(tmp_path, monkeypatch):
    drafted, done, fsync = threading.Event(), threading.Event(), os.fsync

    def pause_once(descriptor):
        if not drafted.is_set():
            drafted.set()
            done.wait(60)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", pause_once)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(output.write, {tmp_path / "model": "slow"})
        drafted.wait(60)
        output.write({tmp_path / "model": "quick"})
        done.set()
        slow.result()
    assert (names(tmp_path), (tmp_path / "model").read_text()) == (["model"], "slow")


@pytest.mark.filterwarnings("ignore:.*fork")  # the child uses no thread of JAX's
def test_what_a_killed_run_left_goes_with_the_next(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    picked = output.choose_folder(None, "x", ["a"])

    def killed():
        os.replace = lambda *_: os._exit(9)
        files = [tmp_path / "models" / "model", picked / "a"]
        with output.scratch_folder() as scratch, output.claim(files):
            (scratch / "copy").write_text("faces")
            output.write(dict.fromkeys(files, "faces"))

    def left():
        return [path for path in tmp_path.rglob("*") if path.is_file()]

    (child := multiprocessing.get_context("fork").Process(target=killed)).start()
    child.join()
    assert [path.read_text() for path in left()].count("faces") == 3
    assert {mode(path) for path in tmp_path.rglob(".*")} == {0o600, 0o700}
    output.choose_folder(None, "y", ["a"])
    with output.scratch_folder():
        output.write({tmp_path / "models" / "model": "new"})
    assert left() == [tmp_path / "models" / "model"]


def test_a_draft_without_a_lock_goes_unless_it_is_being_written(tmp_path, monkeypatch):
    dead, live, other = (tmp_path / f".{stem}.part" for stem in ("0a" * 8, "1b" * 8, "notes"))
    for path in (dead, live, other):
        path.write_text("faces")
    ticks = iter(range(1, 9))
    monkeypatch.setattr(locks.time, "sleep", lambda _: os.utime(live, (0, next(ticks))))
    output.sweep(tmp_path)
    assert names(tmp_path) == [live.name, other.name]
