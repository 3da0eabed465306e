"""Shields change or mask what the ego does. Nothing here needs torch."""

from adv_envs.shields.disturbance import ConstantDisturbance, Disturbance
from adv_envs.shields.driving import BarrierShield, CarefulShield, DrivingShield, OptionShield
from adv_envs.shields.filter import Filtered, SafetyFilter, SafetyLog, SafetyWarning
from adv_envs.shields.options import CollisionPredictor, Forecast, GeometricPredictor
from adv_envs.shields.system import ControlAffineSystem
from adv_envs.shields.wrappers import SafetyWrapper, VectorSafetyWrapper

__all__ = [
    "BarrierShield",
    "CarefulShield",
    "CollisionPredictor",
    "ConstantDisturbance",
    "ControlAffineSystem",
    "Disturbance",
    "DrivingShield",
    "Filtered",
    "Forecast",
    "GeometricPredictor",
    "OptionShield",
    "SafetyFilter",
    "SafetyLog",
    "SafetyWarning",
    "SafetyWrapper",
    "VectorSafetyWrapper",
]
