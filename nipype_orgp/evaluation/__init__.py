"""How well a model stages people that it has not seen: folds, metrics, intervals, baselines and tests."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
