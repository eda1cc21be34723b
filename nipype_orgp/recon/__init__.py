"""From a T1 to a subject's folder, by recon-all or SAMSEG: reusing it, making it safely, or refusing."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
