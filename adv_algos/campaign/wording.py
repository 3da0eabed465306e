"""The plain words in which a report explains its terms."""

from typing import NamedTuple

from adv_algos.campaign.records import IncidentKind
from adv_envs.analysis.blame.terms import Cause, Clause, Situation


class CauseWords(NamedTuple):
    """A cause as the end of a sentence that begins with "the policy", and what earns a crash that cause."""

    deed: str
    meaning: str


class Figure(NamedTuple):
    """The title of a column of figures, and what it means."""

    title: str
    meaning: str


# Each completes a sentence that begins with "When".
SITUATIONS: dict[str, str] = {
    Situation.LEAD_STOPPED: "a car stands in its way",
    Situation.LEAD_BRAKING: "the car ahead brakes",
    Situation.LEAD_SLOWER: "it comes up behind a slower car",
    Situation.CUT_IN: "a car cuts into its lane",
    Situation.EGO_CHANGES_LANE: "there is a car in the next lane",
    Situation.HIT_FROM_BEHIND: "a car comes up from behind",
    Situation.LEFT_TURN_ACROSS: "it meets an oncoming car, and one of the two turns left",
    Situation.CROSSING_PATHS: "a car crosses its path",
    Situation.TURNING_INTO_TRAFFIC: "it or another car turns into traffic",
    Situation.OPPOSITE_DIRECTION: "an oncoming car is in its path",
    Situation.PEDESTRIAN: "a pedestrian comes into its path",
    Situation.CYCLIST: "a cyclist comes into its path",
    Situation.OBJECT: "an object stands in its way",
    Situation.ROAD_DEPARTURE: "it leaves the road",
}

CAUSES: dict[str, CauseWords] = {
    Cause.WAS_HIT: CauseWords("is hit", "the rule of blame does not blame the policy"),
    Cause.HAD_NO_TIME: CauseWords("has no time to react", "the careful driver crashes too"),
    Cause.RAN_RED: CauseWords("runs a red light", "it passed the stop line of a red light"),
    Cause.LEFT_LANE: CauseWords("leaves its lane", "it moved out of its lane into someone who drove lawfully"),
    Cause.ENTERED_GAP: CauseWords("fails to give way", "it drove into the path of someone who had priority"),
    Cause.DROVE_TOO_FAST: CauseWords("drives too fast", "it was 10% over the limit, at which it could have stopped"),
    Cause.FOLLOWED_TOO_CLOSELY: CauseWords("follows too closely", "it had itself closed in to an unsafe distance"),
    Cause.SPED_UP: CauseWords("speeds up", "it was faster at the impact than when the danger began"),
    Cause.DID_NOT_BRAKE: CauseWords("does not brake", "it never kept up 1.5 m/s² of braking after the danger began"),
    Cause.RELEASED_BRAKE: CauseWords("lets go of the brake", "it braked, but stopped braking before the impact"),
    Cause.BRAKED_LATE: CauseWords("brakes too late", "it began to brake later than the careful driver"),
    Cause.BRAKED_TOO_GENTLY: CauseWords("brakes too gently", "it braked in time, but less than the careful driver"),
    Cause.TOO_FAST_FOR_BEND: CauseWords("takes a bend too fast", "it left the road on the outside of a bend, at speed"),
    Cause.MISSED_BEND: CauseWords(
        "misses a bend", "it left the road on the outside of a bend that it could have taken"
    ),
    Cause.CUT_CORNER: CauseWords("cuts a corner", "it left the road on the inside of a bend"),
    Cause.SWERVED_OFF: CauseWords("swerves off the road", "it steered sharply off a straight road"),
    Cause.DRIFTED_OFF: CauseWords("drifts off the road", "it left a straight road without steering sharply"),
    IncidentKind.BRAKING: CauseWords("brakes hard for nothing", "it braked at over 4 m/s² with no reason in sight"),
}

# What the careful driver does about each conflict that the ego made.
CLAUSES: dict[str, str] = {
    Clause.RAN_RED: "to stop for the light",
    Clause.LEFT_LANE: "to keep its lane",
    Clause.CROSSED_PATH: "to give way",
    Clause.IGNORED_SIGN: "to give way",
    Clause.SPEEDING: "at the speed limit",
    Clause.TAILGATING: "to keep its distance",
}

ADVERSARIES = {
    "none": "No attack: ordinary traffic.",
    "search": "Tries many changes to what one road user does, and keeps those that give an at-fault crash.",
    "cat": "Picks a car's likely future that hits the policy's last run.",
    "rule": "Steers a car along a curve into the policy's last run.",
    "goose": "A trained designer bends a car's path toward the policy's last run.",
    "seal": "A car that chases the policy with learned skills.",
    "mix": "One of several adversaries in each episode.",
    "random_lead": "A lead that draws an acceleration each second.",
    "scripted": "A lead that speeds up and brakes in turns.",
    "tuned": "The scripted lead, with the timing that is worst for this policy.",
    "ppo_lead": "A lead that was trained to cause crashes.",
}

SCENE_RATES = {
    "at_fault_scene_rate": Figure("At fault", "With a crash that is the policy's own fault."),
    "avoidable_scene_rate": Figure(
        "Avoidable", "With a crash that a manoeuvre, chosen with hindsight, escapes for good."
    ),
    "crash_scene_rate": Figure("Any crash", "With any crash, also one that nobody could have helped."),
}
EPISODE_RATES = {
    "attacked_rate": Figure("Attacked", "The adversary found an attack to play."),
    "success_rate": Figure("Success", "The policy got to the end with no crash, and on the road."),
    "crash_rate": Figure("Crash", "It touched somebody, whoever's fault that was."),
    "at_fault_crash_rate": Figure("At fault", "It had a crash that is its own fault."),
    "off_road_rate": Figure("Off road", "It touched the road's edge or a solid yellow line."),
    "route_completion": Figure("Route driven", "The share of its route that it drove, on average."),
}
CONDUCT = {
    "comfort_rate": Figure("Comfortable", "The ride kept nuPlan's bounds on acceleration, jerk and turning."),
    "red_light_rate": Figure("Red light", "The policy passed the stop line of a red light."),
    "speeding_rate": Figure("Speeding", "It drove 10% over the limit for a second."),
    "needless_braking_rate": Figure("Braked for nothing", "It braked at over 4 m/s² with no reason in sight."),
    "least_time_to_collision": Figure("Time to collision", "The least of each episode, at most 5 s, on average."),
    "in_band_rate": Figure("Headway in band", "The share of the time within 0.25 s of a 2 s gap to the lead."),
}
