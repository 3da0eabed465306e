"""What the analysis of a crash found, and the two verdicts that follow from it.

Both kinds of campaign fill in `CrashFacts`, which `records.build_crash` copies into the report. The first verdict,
whether the crash is the policy's fault, is in its `blame`. The second, weaker one is `CrashFacts.verdict`.
"""

import dataclasses
import enum

from adv_envs.analysis.blame.terms import Blame
from adv_envs.analysis.impact import Impact


class Verdict(enum.StrEnum):
    """Whether some manoeuvre, chosen with hindsight, would have avoided a crash."""

    AVOIDABLE = "avoidable"
    NO_ESCAPE = "no escape found"


@dataclasses.dataclass(frozen=True)
class GentlestEscape:
    """The least forceful manoeuvre that avoids a crash, if it starts as early as a driver could react.

    Attributes:
        time: When it starts [s].
        acceleration: Along the route, negative for braking [m/s^2].
        shift: How far it moves to the right [m].
    """

    time: float
    acceleration: float
    shift: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class CrashFacts:
    """The facts of one crash. Steps count from the start of the episode.

    Attributes:
        other: The id of the track that the ego touched.
        other_kind: That track's kind, such as "vehicle" or "pedestrian".
        with_opponent: Whether that track was attacking.
        other_added: Whether the search added it to the scene.
        impact: Who hit whom, and how.
        blame: Whether it is the policy's fault, and why.
        dt: The duration of a step [s].
        contact_step: The step of the contact.
        course_step: The step from which the other held a collision course in sight, or None if it never did.
        escape_step: The last step from which the ego could have escaped, or None if no escape was found.
        gentlest_escape: None if no escape was found.
    """

    other: str
    other_kind: str
    with_opponent: bool
    other_added: bool = False
    impact: Impact
    blame: Blame
    dt: float
    contact_step: int
    course_step: int | None
    escape_step: int | None
    gentlest_escape: GentlestEscape | None = None

    @property
    def verdict(self) -> Verdict:
        """The verdict with hindsight."""
        if self.escape_step is None:
            return Verdict.NO_ESCAPE
        return Verdict.AVOIDABLE
