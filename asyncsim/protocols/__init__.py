"""The built-in protocols, by name or by class. Each module is imported when first used."""

import importlib
import inspect
from typing import Any

from asyncsim.errors import InputError
from asyncsim.model import Protocol

_BUILT_IN = {
    "likelihood": "likelihood.Likelihood",
    "adaptive": "likelihood.Adaptive",
    "single-level": "single_level.SingleLevel",
    "multi-level": "multi_level.MultiLevel",
    "histogram": "histogram.Histogram",
    "fourier": "fourier.Fourier",
    "unconstrained-linear": "unconstrained.UnconstrainedLinear",
    "unconstrained-threshold": "unconstrained.UnconstrainedThreshold",
    "simulate-and-infer": "simulate_and_infer.SimulateAndInfer",
    "blocks": "discrete.Blocks",
    "hashing": "discrete.Hashing",
    "localise-refine": "discrete.LocaliseRefine",
    "mean-grid": "gaussian_mean.GridMean",
    "mean-gray": "gaussian_mean.GrayMean",
    "mean-two-rounds": "gaussian_mean.TwoRoundMean",
    "mean-sequential": "gaussian_mean.SequentialMean",
    "identity-private": "identity.PrivateIdentityTest",
    "identity-public": "identity.PublicIdentityTest",
    "quantile-search": "quantile.QuantileSearch",
    "quantile-grid": "quantile.QuantileGrid",
    "maximum": "maximum.Maximum",
    "maximum-one-turn": "maximum.OneTurnMaximum",
}
PROTOCOLS = tuple(_BUILT_IN)
"""The names that `protocol` knows."""


def protocol_class(name: str) -> type[Protocol]:
    """The class of a built-in protocol."""
    if name not in _BUILT_IN:
        raise InputError(f"unknown protocol {name!r}: choose one of {', '.join(PROTOCOLS)}")
    module, class_name = _BUILT_IN[name].split(".")
    found: type[Protocol] = getattr(importlib.import_module(f"{__name__}.{module}"), class_name)
    return found


def build(kind: type[Protocol], options: dict[str, Any]) -> Protocol:
    """`kind(**options)`, with a clear error for an unknown or missing option."""
    signature = inspect.signature(kind)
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
