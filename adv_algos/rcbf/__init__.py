"""SAC-RCBF (Emam et al., 2021): SAC through a differentiable safety layer with a learned disturbance model."""

from adv_algos.rcbf.algorithm import SACRCBF
from adv_algos.rcbf.callback import SafetyLogger
from adv_algos.rcbf.gp import GPDisturbance
from adv_algos.rcbf.layer import SafetyLayer
from adv_algos.rcbf.policy import RCBFPolicy

__all__ = ["SACRCBF", "GPDisturbance", "RCBFPolicy", "SafetyLayer", "SafetyLogger"]
