"""BLAS on one thread. More cost more than they gain here, and would make results depend on the cores."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any


@contextmanager
def one_thread() -> Iterator[None]:
    """Setting the limit costs a twentieth of a small fit, so it is not set twice."""
    is_set = all(library.num_threads == 1 for library in _blas().lib_controllers)
    with nullcontext() if is_set else _blas().limit(limits=1):
        yield


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
