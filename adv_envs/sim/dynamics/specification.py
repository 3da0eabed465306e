"""`Vehicle`: the ego's car as users describe it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from adv_envs._support.arguments import check_keywords, check_number
from adv_envs.errors import InputError
from adv_envs.sim.dynamics.vehicle import ONE_G, STANDARD_CAR
from adv_envs.sim.state import CarModel

LOGGED = "logged"  # As a `vehicle`: the standard car, at the size of the recorded one.
_RANGES = {
    "length": (1.0, 20.0),
    "width": (0.4, 3.5),
    "wheelbase": (0.8, 15.0),
    "max_acceleration": (0.1, 10.0),
    "max_braking": (0.5, 14.3),
    "top_speed": (1.0, 70.0),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Vehicle:
    """The ego's car. The defaults are the standard car, which is MetaDrive's with the brakes of a road car.

    Attributes:
        length: The length of its box [m].
        width: The width of its box [m].
        wheelbase: The distance between its axles [m].
        max_acceleration: What full throttle gives [m/s^2].
        max_braking: What a full brake gives, as a positive number [m/s^2].
        top_speed: The speed above which the engine cuts out [m/s].
    """

    length: float = 2 * STANDARD_CAR.half_length
    width: float = 2 * STANDARD_CAR.half_width
    wheelbase: float = STANDARD_CAR.wheelbase
    max_acceleration: float = STANDARD_CAR.max_acceleration
    max_braking: float = STANDARD_CAR.max_braking
    top_speed: float = STANDARD_CAR.top_speed

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            check_number(f"The vehicle's {name}, in SI units,", getattr(self, name), low, high)
            object.__setattr__(self, name, float(getattr(self, name)))
        if self.wheelbase >= self.length:
            raise InputError(
                f"The vehicle's wheelbase of {self.wheelbase:g} m does not fit into its length of {self.length:g} m. "
                "Give a shorter wheelbase."
            )

    @classmethod
    def nearest(cls, **fields: float) -> "Vehicle":
        """Return the car with these fields, each moved into its allowed range."""
        return cls(**{name: min(max(value, _RANGES[name][0]), _RANGES[name][1]) for name, value in fields.items()})

    def to_dict(self) -> dict[str, float]:
        """Return the fields, as runs and reports store them."""
        return dataclasses.asdict(self)


def model_of(vehicle: Vehicle) -> CarModel:
    """Return the model of a car. Its axles and its inertia are the standard car's, scaled to its wheelbase."""
    scale = vehicle.wheelbase / STANDARD_CAR.wheelbase
    return CarModel(
        half_length=vehicle.length / 2,
        half_width=vehicle.width / 2,
        wheelbase=vehicle.wheelbase,
        front_axle=scale * STANDARD_CAR.front_axle,
        rear_axle=scale * STANDARD_CAR.rear_axle,
        yaw_inertia=scale**2 * STANDARD_CAR.yaw_inertia,
        max_acceleration=vehicle.max_acceleration,
        max_braking=vehicle.max_braking,
        max_grip=max(vehicle.max_braking, ONE_G),
        top_speed=vehicle.top_speed,
    )


def checked_vehicle(given: Any) -> Vehicle | str | None:
    """Return the argument `vehicle` with a dict turned into a `Vehicle`, or refuse it."""
    if isinstance(given, Mapping):
        check_keywords("vehicle", given, _RANGES)
        return Vehicle(**given)
    if isinstance(given, Vehicle | None) or (isinstance(given, str) and given == LOGGED):
        return given
    raise InputError(f"vehicle={given!r} is no car. Give an adv_envs.Vehicle, a dict of its fields, or {LOGGED!r}.")
