import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_faces():
    """The folder that holds AR, CroppedYale, ORL, mat and mandrill.tif."""
    if not os.environ.get("RADL_FACES"):
        pytest.skip("RADL_FACES names no folder of real databases")
    return Path(os.environ["RADL_FACES"])
