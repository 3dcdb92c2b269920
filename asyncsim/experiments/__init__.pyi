from .adversary import WorstCase, worst_case
from .assouad import GameResult, assouad_game
from .comparing import Comparison, ComparisonRow, compare
from .curves import Curve
from .informed import Informed
from .intervals import Uncertain, fit_slope, mean_interval, paired_ratio
from .plan_result import Plan, PlanRow
from .planning import plan
from .sweep_result import Sweep
from .sweeping import sweep

__all__ = [
    "Comparison",
    "ComparisonRow",
    "Curve",
    "GameResult",
    "Informed",
    "Plan",
    "PlanRow",
    "Sweep",
    "Uncertain",
    "WorstCase",
    "assouad_game",
    "compare",
    "fit_slope",
    "mean_interval",
    "paired_ratio",
    "plan",
    "sweep",
    "worst_case",
]
