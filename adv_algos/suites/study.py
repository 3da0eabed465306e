"""The reference drivers of UN R157, stepped as in the JRC's study, whose results are the published ones.

The ego is a point on y = 0 that only brakes. It judges one other car in each sample of 0.1 s, and then advances at its
new speed.
"""

import enum
import math

from adv_envs._support.arrays import FloatArray
from adv_envs._support.jit import kernel
from adv_envs.scenes.suites import Case, Family, r157
from adv_envs.scenes.suites.cases import KMH
from adv_envs.sim.control.references import fsm, rss
from adv_envs.sim.state import DT

_LENGTH, _WIDTH, _STOPPED_LENGTH = r157.CAR.length, r157.CAR.width, r157.STOPPED_CAR.length
_BRAKING, _JERK = 0.774 * r157.GRAVITY, 12.65  # m/s^2 and m/s^3
_DELAY, _PARAGRAPH_DELAY = 8, 4  # samples
_COASTING, _PARAGRAPH_BRAKING = 0.4, 6.0  # m/s^2
_DRIFT = 0.375  # m that a lead must move aside to reveal what is ahead of it
_CAREFUL_TTC = 2.0  # s
_TIE = 0.001  # m


class Model(enum.IntEnum):
    """A reference driver. `REG157` is the duty of paragraph 5.2.5.2, which covers only cut-ins."""

    CAREFUL = 0
    FSM = 1
    RSS = 2
    REG157 = 3


def models_for(family: Family) -> list[Model]:
    """Return the models that the study runs on a family, which are none unless it is one of R157's."""
    if family.case is r157.cut_in:
        return list(Model)
    return [Model.CAREFUL, Model.FSM, Model.RSS] if family.case in (r157.cut_out, r157.deceleration) else []


def crashes(model: Model, family: Family, case: Case) -> bool:
    """Return whether a model crashes in a case of one of R157's families."""
    return bool(_crashes(int(model), case.speed, case.target_states, family.case is r157.cut_in))


def own_headway(model: Model, family: Family, ego_kmh: float) -> list[float]:
    """Return the time gap [s] at which the study starts FSM or RSS behind a lead, as the values of an axis."""
    speed = KMH * ego_kmh
    if model == Model.RSS:
        braked = rss.BRAKING * rss.REACTION_TIME
        return [(rss.safe_gap(speed, max(speed - braked, 0.0)) + braked * rss.REACTION_TIME / 2) / speed]
    # This gap is just where FSM's risk begins. The study finds it unsafe behind a braking lead, and only there.
    tie = -_TIE if family.case is r157.deceleration else _TIE
    return [(fsm.stopping_gap(speed, speed, fsm.COMFORTABLE_BRAKING) + 2 * fsm.STANDING_GAP + tie) / speed]


@kernel
def _crashes(model: int, speed: float, targets: FloatArray, is_cut_in: bool) -> bool:
    """Play one case, given `Case.target_states`. In a cut-out, the second target is the stopped car."""
    x = acceleration = braking = 0.0
    n_unsafe = 0
    for sample in range(targets.shape[2]):
        other, length = targets[0], _LENGTH
        is_stuck = other[3, sample] == 0  # A lead that has hit the stopped car stays the one to mind.
        if len(targets) > 1 and not is_stuck:
            if other[1, sample] <= _DRIFT:
                x += DT * speed
                continue
            other, length = targets[1], _STOPPED_LENGTH
        ahead, other_speed, sideways_speed = other[0, sample] - x, other[3, sample], -other[4, sample]
        gap, side_gap = abs(ahead) - (_LENGTH + length) / 2, abs(other[1, sample]) - _WIDTH
        if gap < 0 and side_gap < 0:
            return True
        closing = speed - other_speed
        ttc = abs(gap / closing) if closing != 0 else math.inf

        demand = _BRAKING
        if ahead < 0:
            demand = 0.0
        elif model == Model.FSM:
            is_aside = fsm.stays_aside(gap, side_gap, closing, sideways_speed, 2 * _LENGTH)
            demand = 0.0 if is_aside else fsm.braking_demand(gap, speed, other_speed, acceleration)
        elif model == Model.RSS:
            demand *= rss.is_unsafe(gap, side_gap, speed, other_speed, sideways_speed)
        elif model == Model.REG157:
            demand *= side_gap <= 0.5 and ttc <= closing / (2 * _PARAGRAPH_BRAKING) + 0.45
        elif is_cut_in and side_gap > 0:
            demand = 0.0
        elif is_cut_in and ttc > _CAREFUL_TTC:
            return False

        before = speed
        if demand > 0:  # A safe sample resets neither the count nor the braking.
            n_unsafe += 1
            braking = _next_braking(model, n_unsafe, braking, demand)
            speed = max(speed - DT * braking, 0.0)
        acceleration = (speed - before) / DT
        x += DT * speed
    return False


@kernel
def _next_braking(model: int, n_unsafe: int, braking: float, demand: float) -> float:
    if model == Model.REG157:
        return _PARAGRAPH_BRAKING if n_unsafe > _PARAGRAPH_DELAY else 0.0
    if n_unsafe <= _DELAY:
        return _COASTING if model == Model.CAREFUL else 0.0
    return min(braking + DT * _JERK, demand)
