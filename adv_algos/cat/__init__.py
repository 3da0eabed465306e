"""Closed-loop adversarial training: its attack schedule, and a policy that suits the driving task."""

from adv_algos.cat.policy import DriverPolicy, DrivingFeatures
from adv_algos.cat.schedule import AttackSchedule

__all__ = ["AttackSchedule", "DriverPolicy", "DrivingFeatures"]
