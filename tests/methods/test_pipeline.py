import pytest

from radl_jax import batching, methods
from radl_jax.methods import Settings
from radl_jax.methods.interface import read_by


@pytest.mark.parametrize(
    ("count", "lengths"),
    [(0, []), (1, [1]), (4, [4]), (5, [5]), (6, [4, 2]), (8, [4, 4]), (9, [4, 5]), (10, [4, 4, 2])],
)
def test_no_chunk_leaves_one_item_alone(monkeypatch, count, lengths):
    monkeypatch.setattr(batching, "chunk_size", lambda: 4)
    chunks = list(methods.chunks(range(count)))
    assert [len(chunk) for chunk in chunks] == lengths
    assert [item for chunk in chunks for item in chunk] == list(range(count))


def test_a_function_sees_every_setting_unless_it_declares_fewer():
    settings = Settings(features="igo", seed=3, num_classes=5, lam=0.1, eta=2.0)
    assert read_by(lambda *_: None, settings) == settings
    declared = methods.reading("lam")(lambda *_: None)
    assert read_by(declared, settings) == Settings(num_classes=5, lam=0.1)
