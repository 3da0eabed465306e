"""Closed-loop adversarial training: its attack schedule, and policies that suit the driving task."""

from adv_algos.cat.policy import DriverPolicy, DrivingFeatures, SACDriverPolicy, TD3DriverPolicy
from adv_algos.cat.schedule import AttackSchedule

__all__ = ["AttackSchedule", "DriverPolicy", "DrivingFeatures", "SACDriverPolicy", "TD3DriverPolicy"]
