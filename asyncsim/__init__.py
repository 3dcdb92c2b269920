"""Simulate estimation under communication limits: n players, ℓ bits each, one referee.

Names are imported when first used, so that the command line starts at once.
"""

import importlib
from typing import Any

_HOMES = {
    "engines": "Batch Dask Tasks",
    "domain": "Alphabet Interval Line",
    "errors": "AsyncsimError AsyncsimWarning InputError ModelViolation PlayerError",
    "estimates": "Estimate",
    "experiments": "compare plan sweep",
    "faults": "Faults",
    "log": "enable_logging",
    "model": "AsyncPlayer Board Player Players Protocol Replies Scheduler Setting Wave",
    "protocols": "protocol",
    "replaying": "replay",
    "scenario": "Run Scenario",
    "schedulers": "Blackboard NonInteractive Rounds Sequential",
    "sources": "DENSITIES Discrete Empirical Gaussian Law Source Tabulated density zipf",
    "transcript": "Transcript",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
_MODULES = ("experiments", "losses", "lower_bounds", "plots", "protocols", "testing", "wavelets")
__all__ = sorted(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version(__name__)
    if name not in _HOME_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
