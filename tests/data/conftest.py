import pytest

from radl_jax import data


@pytest.fixture(scope="session")
def small_ar():
    return data.render_ar(0, 10, size=(55, 40))


@pytest.fixture(scope="session")
def small_yaleb():
    return data.render_yaleb(0, 4, size=(48, 42))


@pytest.fixture(scope="session")
def small_cas_peal():
    return data.render_cas_peal(0, 14, size=(60, 48))


@pytest.fixture(scope="session")
def small_multi_pie():
    return data.render_multi_pie(0, 5, size=(55, 40))


@pytest.fixture(scope="session")
def face(small_ar):
    return small_ar.images[0]
