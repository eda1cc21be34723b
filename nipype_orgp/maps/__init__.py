"""Values per region on the brain: as surface and volume images, as figures, and as quick pictures."""

import lazy_loader

# Loaded on first use: Matplotlib and Nilearn each take a second to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
