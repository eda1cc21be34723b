from functools import cache

import pytest

from tests.maps.models import train


@pytest.fixture(scope="session")
def model_file(tmp_path_factory):
    """A function from one of SHAPES to the file of such a model."""
    return cache(lambda shape: train(shape, tmp_path_factory.mktemp(shape))[-1])
