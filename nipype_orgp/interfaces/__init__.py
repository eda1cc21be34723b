"""Nipype interfaces: files in, one step, files out. None returns a stale result from Nipype's cache."""

import os

from ..lazy import lazy_names

# Nipype asks a server for its latest version on import and whenever an interface is made, unless this is
# set. It reads the variable each time, and worker processes inherit it.
os.environ.setdefault("NIPYPE_NO_ET", "1")

# Loaded on first use: Nipype's FreeSurfer package is slow to import, and most graphs do without it.
_HOMES = {
    "AparcStats2Table": "stats2table",
    "AsegStats2Table": "stats2table",
    "ExtractFeatures": "tables",
    "LabelVisits": "tables",
    "ORGPAdapt": "model",
    "ORGPEvaluate": "results",
    "ORGPFit": "model",
    "ORGPPredict": "model",
    "ReconAll": "reconall",
    "StudyReport": "results",
    "WeightMaps": "results",
}
__all__ = list(_HOMES)

__getattr__, __dir__ = lazy_names(__name__, _HOMES)
