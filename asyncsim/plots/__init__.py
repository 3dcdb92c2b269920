"""Figures. Each function returns a matplotlib figure, and saves it if given a path."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
