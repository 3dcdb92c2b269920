"""Experiments: many runs, summarised. Each loads when first used, so that workers start quickly."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
