"""The built-in protocols, by name or by class. Each module is imported when first used."""

import importlib
import inspect
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from asyncsim.errors import InputError
from asyncsim.model import Protocol

_BUILT_IN = {
    "likelihood": "density.likelihood.Likelihood",
    "adaptive": "density.likelihood.Adaptive",
    "single-level": "density.single_level.SingleLevel",
    "multi-level": "density.multi_level.MultiLevel",
    "histogram": "density.histogram.Histogram",
    "square-wave": "density.square_wave.SquareWave",
    "fourier": "density.fourier.Fourier",
    "minimax": "density.minimax.Minimax",
    "unconstrained-linear": "density.unconstrained.UnconstrainedLinear",
    "unconstrained-threshold": "density.unconstrained.UnconstrainedThreshold",
    "simulate-and-infer": "discrete.simulate_and_infer.SimulateAndInfer",
    "blocks": "discrete.blocks.Blocks",
    "hashing": "discrete.hashing.Hashing",
    "localise-refine": "discrete.localise_refine.LocaliseRefine",
    "mean-grid": "mean.grid.GridMean",
    "mean-gray": "mean.gray.GrayMean",
    "mean-two-rounds": "mean.grid.TwoRoundMean",
    "mean-sequential": "mean.sequential.SequentialMean",
    "vector-mean": "mean.vector.OneWaveVectorMean",
    "vector-mean-rounds": "mean.vector.RoundsVectorMean",
    "identity-private": "identity.PrivateIdentityTest",
    "identity-public": "identity.PublicIdentityTest",
    "quantile-search": "quantile.search.QuantileSearch",
    "quantile-grid": "quantile.grid.QuantileGrid",
    "maximum": "maximum.Maximum",
    "maximum-one-turn": "maximum.OneTurnMaximum",
}
PROTOCOLS = tuple(_BUILT_IN)
"""The names that `protocol` knows."""
_BUILT_IN["empirical"] = "density.histogram.EmpiricalDistribution"  # a baseline of `compare` alone
NAMES = frozenset(_BUILT_IN)
"""The names that a transcript of a built-in may hold."""


def protocol_class(name: str) -> type[Protocol]:
    """The class of a built-in protocol."""
    if name not in _BUILT_IN:
        raise InputError(f"unknown protocol {name!r}: choose one of {', '.join(PROTOCOLS)}")
    module, class_name = _BUILT_IN[name].rsplit(".", 1)
    found: type[Protocol] = getattr(importlib.import_module(f"{__name__}.{module}"), class_name)
    return found


_signature: Callable[[type], inspect.Signature] = lru_cache(maxsize=64)(inspect.signature)


def build(kind: type[Protocol], options: dict[str, Any]) -> Protocol:
    """`kind(**options)`, with a clear error for an unknown or missing option."""
    signature = _signature(kind)
    try:
        signature.bind(**options)
    except TypeError as error:
        known = ", ".join(signature.parameters) or "none"
        raise InputError(f"{kind.name}: {error}; its options are: {known}") from None
    return kind(**options)


def protocol(name: str, /, **options: Any) -> Protocol:
    """A built-in protocol, such as `protocol("single-level", wavelet="db2", level=4)`."""
    return build(protocol_class(name), options)


def __getattr__(class_name: str) -> Any:
    for name, path in _BUILT_IN.items():
        if path.endswith(f".{class_name}"):
            return protocol_class(name)
    raise AttributeError(f"module {__name__!r} has no attribute {class_name!r}")
