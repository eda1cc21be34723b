import gc
import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from nipype_orgp.errors import flags_kept
from tests.support import few_pixels

os.environ["NIPYPE_NO_ET"] = "1"
# Otherwise each of the hundreds of processes that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job starts with Ctrl-C ignored, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    if "browser" in item.fixturenames:
        item.add_marker("slow")


@pytest.fixture(scope="module", autouse=True)
def quick_garbage_collection():
    """Nipype collects garbage before every job. Spare it the libraries, the tests and their fixtures."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="module")
def coarse_figures():
    """Save figures in few pixels, for tests that do not look at them."""
    with few_pixels():
        yield


@pytest.fixture(autouse=True)
def messages_as_written():
    """Let a test match a message as the source has it, with flags. test_spelling.py tests what users see."""
    with flags_kept():
        yield


@pytest.fixture(scope="session")
def real_data():
    """The folder of real cohorts, which is not part of the repository."""
    folder = Path(os.environ.get("ORGP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no real data: set ORGP_DATA")
    return folder
