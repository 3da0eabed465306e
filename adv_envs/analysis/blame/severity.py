"""How bad a crash is."""

import math

_MPH, _KMH = 0.44704, 1 / 3.6  # m/s
# Logistic curves for a serious injury (MAIS 3+), as (a, b).
_OCCUPANT = (-6.9540, 0.1637 / _MPH)  # Of delta-V, in all kinds of crash: Wang 2022, NHTSA DOT HS 813 219.
_PEDESTRIAN = (-4.6, 0.078 / _KMH)  # Of the impact speed: Rosén et al. 2010.


def delta_v(closing_speed: float) -> float:
    """Return each car's change of speed [m/s] when two of equal mass meet at a closing speed and stay together."""
    return closing_speed / 2


def injury_risk(closing_speed: float, unprotected: bool = False) -> float:
    """Return the chance of a serious injury at a closing speed [m/s]: to an occupant, or a pedestrian or cyclist."""
    (a, b), speed = (_PEDESTRIAN, closing_speed) if unprotected else (_OCCUPANT, delta_v(closing_speed))
    return 1 / (1 + math.exp(-a - b * speed))
