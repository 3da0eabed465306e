"""A crash or an incident in words, as the report's player tells it."""

import dataclasses
import enum
from typing import NamedTuple

from adv_algos.campaign.config import UNATTACKED
from adv_algos.campaign.records import Crash, Event, Incident, IncidentKind
from adv_algos.campaign.verdicts import GentlestEscape
from adv_algos.campaign.wording import CAUSES, CLAUSES, SITUATIONS
from adv_envs.analysis.blame.terms import Cause, Clause
from adv_envs.sim.control.references.careful import REACTION_TIME


class Ruling(enum.StrEnum):
    """What the report holds an event to be. A crash is acquitted by the first of the three questions that says no."""

    AT_FAULT = "at fault"
    INCIDENT = "incident"
    CAREFUL_CRASHES = "careful driver crashes too"
    NOT_BLAMED = "not to blame"
    IMPOSSIBLE = "impossible attack"


class Question(NamedTuple):
    """One of the three questions, with its answer and the reason for that."""

    text: str
    answer: bool
    reason: str


@dataclasses.dataclass(frozen=True, kw_only=True)
class Story:
    """The words around an event's clip.

    Attributes:
        text: What happened, and what the careful driver did instead.
        time: Of the contact or the incident [s].
        ending: The label of the policy's run from that time on.
        careful_ending: The label at the end of the careful driver's run.
        questions: None for an incident.
        marks: The label and the time [s] of each moment that matters.
        facts: Further terms, each with a sentence.
    """

    text: str
    time: float
    ending: str
    careful_ending: str = ""
    questions: list[Question] = dataclasses.field(default_factory=list)
    marks: list[tuple[str, float]]
    facts: list[tuple[str, str]]


def ruling_on(event: Event) -> Ruling:
    """Return whether an event is the policy's fault, or else what acquits it."""
    if not isinstance(event, Crash):
        return Ruling.INCIDENT
    if not event.could_happen:
        return Ruling.IMPOSSIBLE
    if not event.ego_blamed:
        return Ruling.NOT_BLAMED
    return Ruling.AT_FAULT if event.careful_avoids else Ruling.CAREFUL_CRASHES


def story_of(event: Crash | Incident) -> Story:
    """Return the words for a crash or an incident."""
    places = [("Scene", event.scene_id), ("File", event.file or "None: it is not stored, so it cannot be played.")]
    if isinstance(event, Incident):
        facts = [("Cause", _cause(event.cause)), *places]
        if event.kind == IncidentKind.OFF_ROAD:
            facts.insert(0, ("Left the road", "It touched the road's edge or a solid yellow line."))
        attack = "without any attack" if event.adversary == UNATTACKED else f"under attack by {event.adversary}"
        return Story(
            text=f"At {event.time:.1f} s and {_kmh(event.ego_speed)} the policy {CAUSES[event.cause].deed}, {attack}.",
            time=event.time,
            ending=event.kind.capitalize(),
            marks=[(event.kind.capitalize(), event.time)],
            facts=facts,
        )
    moments = {
        "First sight": event.sight_time,
        "Danger": event.trigger_time,
        "Careful driver reacts": _reaction_time(event),
        "Policy brakes": event.braking_time,
        "Impact": event.time,
    }
    margin = event.careful_margin or 0.0
    return Story(
        text=f"{_impact(event)} {_careful_driver(event)}",
        time=event.time,
        ending=f"Impact at {_kmh(event.impact_speed)}",
        careful_ending=f"Clear by {_metres(margin)}" if event.careful_avoids else f"Impact at {_kmh(-margin)}",
        questions=_questions(event),
        marks=[(label, time) for label, time in moments.items() if time is not None and time <= event.time],
        facts=[*_facts(event), *places],
    )


def _kmh(speed: float) -> str:
    """Return a speed [m/s] in whole km/h."""
    return "under 1 km/h" if 0 < 3.6 * speed < 0.5 else f"{abs(3.6 * speed):.0f} km/h"


def _metres(distance: float) -> str:
    return "under 0.1 m" if distance < 0.1 else f"{distance:.1f} m"


def _impact(crash: Crash) -> str:
    kind = {"other": "object"}.get(crash.other_kind, crash.other_kind.replace("_", " "))
    other = f"{'an attacking' if crash.with_opponent else 'an' if kind == 'object' else 'a'} {kind}"
    policy = f"the policy ({_kmh(crash.ego_speed)})"
    other += f" ({_kmh(crash.other_speed)})"
    striker, struck = (policy, other) if crash.striker == "ego" else (other, policy)
    return f"At {crash.time:.1f} s {striker} hits {struck}."


def _reaction_time(crash: Crash) -> float | None:
    """Return when the careful driver begins to act otherwise than the policy [s], or None if it never does."""
    if crash.clause != Clause.NONE:
        return crash.takeover_time
    if crash.trigger_time is None or crash.takeover_time is None:
        return None
    return round(crash.trigger_time + REACTION_TIME + 0.001, 1)  # So that a half always rounds up.


def _careful_driver(crash: Crash) -> str:
    margin, reaction = crash.careful_margin or 0.0, _reaction_time(crash)
    result = f"stays {_metres(margin)} clear" if crash.careful_avoids else f"crashes too, at {_kmh(-margin)}"
    if reaction is None or (reaction >= crash.time and not crash.careful_avoids):
        return f"The careful driver sees no danger in time to brake, and {result}."
    if crash.clause != Clause.NONE:
        fault, aim = str(crash.clause).replace("the ego", "the policy"), CLAUSES[str(crash.clause)]
        return f"Because {fault}, the careful driver takes over at {reaction:.1f} s {aim}, and {result}."
    sees = f"The careful driver sees the danger at {crash.trigger_time:.1f} s"
    if reaction >= crash.time:  # Only its braking needs the reaction time.
        return f"{sees}, does not speed up from then on, and {result}."
    if crash.cause == Cause.SPED_UP:
        sees += ", stops speeding up"
    careful = f"{sees}, starts to brake at {reaction:.1f} s and {result}"
    if crash.braking_time is None:
        return f"{careful}. The policy brakes hardly or not at all."
    if (delay := crash.braking_time - reaction) > 0.05:
        return f"{careful}. The policy first brakes {delay:.1f} s later."
    shortfall = ", but not hard or long enough" if crash.careful_avoids else ""
    return f"{careful}. The policy first brakes at {crash.braking_time:.1f} s{shortfall}."


def _questions(crash: Crash) -> list[Question]:
    possible = "No attacker went beyond what a real road user can do."
    if crash.why_impossible:
        possible = f"{crash.why_impossible[0].upper()}{crash.why_impossible[1:]}."
    contact = str(crash.contact)
    blamed = f"The contact was {contact}." if contact.startswith("at ") else f"At the contact {contact}."
    if crash.clause != Clause.NONE:
        blamed += f" Before it, {crash.clause}."
    margin = crash.careful_margin or 0.0
    avoids = f"Its least gap is {_metres(margin)}." if crash.careful_avoids else f"Its impact is at {_kmh(-margin)}."
    return [
        Question("Attack could happen?", bool(crash.could_happen), possible),
        Question("Policy is to blame?", bool(crash.ego_blamed), blamed.replace("the ego", "the policy")),
        Question("Careful driver avoids it?", bool(crash.careful_avoids), avoids),
    ]


def _cause(cause: str) -> str:
    return f"{cause.capitalize()}: {CAUSES[cause].meaning}."


def _facts(crash: Crash) -> list[tuple[str, str]]:
    situation, risk = str(crash.situation), crash.injury_risk or 0.0
    facts = [
        ("Situation", f"{situation.capitalize()}: {SITUATIONS[situation]}."),
        ("Cause", _cause(str(crash.cause))),
        ("Severity", f"The two meet at {_kmh(crash.impact_speed)}, with a {risk:.1%} chance of a serious injury."),
        ("Attack", _attack(crash)),
    ]
    if crash.robustness is not None:
        facts.append(("Robustness", f"{crash.robustness:.0%} of slightly changed attacks give an at-fault crash too."))
    if crash.broken_rules:
        rules = " and ".join(crash.broken_rules).replace("the ego", "the policy")
        facts.append(("Rules broken", f"The other {rules}. That does not excuse a crash that care would avoid."))
    if crash.fsm_avoids is not None:
        fsm, rss = ("avoids it" if avoids else "crashes too" for avoids in (crash.fsm_avoids, crash.rss_avoids))
        models = f"The Fuzzy Safety Model (FSM) of UN R157 {fsm}. Responsibility-Sensitive Safety (RSS) {rss}."
        facts.append(("Other references", models))
    if crash.last_escape_time is None:
        return [*facts, ("Escape", "None of the manoeuvres that were tried with hindsight avoids it.")]
    start, lead = crash.last_escape_time, crash.time - crash.last_escape_time
    facts.append(
        ("Last escape", f"With hindsight, a manoeuvre from {start:.1f} s works, {lead:.1f} s before the impact.")
    )
    if crash.gentlest_escape:
        facts.append(("Gentlest escape", _gentlest(crash.gentlest_escape)))
    return facts


def _attack(crash: Crash) -> str:
    if crash.adversary == UNATTACKED:
        return "None: this happens in ordinary traffic."
    sentences = [f"By the adversary {crash.adversary}."]
    if crash.other_added:
        sentences.append(f"It added the {crash.other_kind} to the scene.")
    if crash.departure is not None and not crash.other_added:
        sentences.append(f"The attacker departs from its recording by at most {crash.departure:.1f} m.")
    if not crash.with_opponent:
        sentences.append("The road user that the policy touched was not the attacker.")
    return " ".join(sentences)


def _gentlest(escape: GentlestEscape) -> str:
    action = f"{'brake' if escape.acceleration < 0 else 'speed up'} at {abs(escape.acceleration):.1f} m/s²"
    if not escape.acceleration:
        action = "keep the speed"
    if escape.shift:
        action += f" and move {abs(escape.shift):.1f} m to the {'right' if escape.shift > 0 else 'left'}"
    return f"From {escape.time:.1f} s it is enough to {action}."
