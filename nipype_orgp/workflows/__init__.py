"""Workflow builders. Wire each to your own graph through its `inputnode` and `outputnode`."""

from importlib import import_module
from typing import Any

from .. import interfaces  # noqa: F401  (turns Nipype's online version check off before Nipype is imported)

_HOMES = {
    "init_predict_wf": "predict",
    "init_recon_wf": "recon",
    "init_study_wf": "study",
    "init_tables_wf": "recon",
    "run_workflow": "running",
    "SlurmPlugin": "slurm",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"{__name__} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
