"""Workflow builders. Wire each to your own graph through its `inputnode` and `outputnode`."""

from .. import interfaces  # noqa: F401  (turns Nipype's online version check off before Nipype is imported)
from ..lazy import lazy_names

_HOMES = {
    "init_predict_wf": "predict",
    "init_recon_wf": "recon",
    "init_study_wf": "study",
    "init_tables_wf": "recon",
    "run_workflow": "running",
    "SlurmPlugin": "slurm",
}
__all__ = list(_HOMES)

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
