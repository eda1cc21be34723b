"""Values per region on the brain: as GIFTI and NIfTI files, as figures, and as quick pictures."""

import lazy_loader

FORMATS = ("png", "pdf", "svg")

# Loaded on first use: Matplotlib takes a second to import, and Nilearn's plotting three.

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
