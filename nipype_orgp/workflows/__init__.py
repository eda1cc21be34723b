"""Workflow builders. Wire each to your own graph through its `inputnode` and `outputnode`."""

import lazy_loader

from .. import interfaces  # noqa: F401  (turns Nipype's online version check off before Nipype is imported)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
