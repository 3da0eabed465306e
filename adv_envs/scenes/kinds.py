"""The kinds of things in a scene. Where Waymo numbers a kind, the number is Waymo's."""

import enum


class TrackKind(enum.IntEnum):
    """A road user or an obstacle."""

    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3
    OTHER = 4
    TRAFFIC_CONE = 5
    TRAFFIC_BARRIER = 6


class LaneKind(enum.IntEnum):
    """A lane. `SURFACE_UNSTRUCTURE` is ScenarioNet's name for a lane inside a junction."""

    UNKNOWN = 0
    FREEWAY = 1
    SURFACE_STREET = 2
    BIKE_LANE = 3
    SURFACE_UNSTRUCTURE = 4


class EdgeKind(enum.IntEnum):
    """An edge of the road."""

    UNKNOWN = 0
    BOUNDARY = 1
    MEDIAN = 2


class LineKind(enum.IntEnum):
    """A painted line."""

    UNKNOWN = 0
    BROKEN_SINGLE_WHITE = 1
    SOLID_SINGLE_WHITE = 2
    SOLID_DOUBLE_WHITE = 3
    BROKEN_SINGLE_YELLOW = 4
    BROKEN_DOUBLE_YELLOW = 5
    SOLID_SINGLE_YELLOW = 6
    SOLID_DOUBLE_YELLOW = 7
    PASSING_DOUBLE_YELLOW = 8

    @property
    def is_broken(self) -> bool:
        """Whether the line has gaps."""
        return self.name.startswith("BROKEN")

    @property
    def is_yellow(self) -> bool:
        """Whether the line parts opposite directions."""
        return self.name.endswith("YELLOW")


class AreaKind(enum.IntEnum):
    """A polygon on the map, or the single point of a stop sign."""

    CROSSWALK = 0
    SPEED_BUMP = 1
    DRIVEWAY = 2
    SIDEWALK = 3
    STOP_SIGN = 4


class LightState(enum.IntEnum):
    """What a traffic light shows."""

    UNKNOWN = 0
    ARROW_STOP = 1
    ARROW_CAUTION = 2
    ARROW_GO = 3
    STOP = 4
    CAUTION = 5
    GO = 6
    FLASHING_STOP = 7
    FLASHING_CAUTION = 8
