"""`Judge`: the three questions for each crash. The manual's page on blame states the rules."""

import dataclasses

import numpy as np

from adv_envs._support.arrays import IntArray, Records
from adv_envs.adversaries.road_edges import road_edges
from adv_envs.analysis.blame import rules
from adv_envs.analysis.blame.attackers import BREACH, find_breaches
from adv_envs.analysis.blame.counterfactual import RUN, STEPS_PAST_CONTACT, drive_references
from adv_envs.analysis.blame.evidence import Evidence, Workspace, empty_evidence, gather_evidence
from adv_envs.analysis.blame.explaining import build_blame
from adv_envs.analysis.blame.facts import FACTS, read_facts
from adv_envs.analysis.blame.terms import ANSWERS, CLAUSES, CONTACTS, SITUATIONS, Blame, Clause, Situation
from adv_envs.errors import InputError
from adv_envs.sim.bank import SceneBank
from adv_envs.sim.control.references.duties import Duty
from adv_envs.sim.control.references.models import SafetyModel
from adv_envs.sim.engine import Engine
from adv_envs.sim.map.lanes import lane_tables
from adv_envs.sim.state import ACTOR

_STEPS_AT_ONCE = 32_768  # of all episodes that are judged together, which bounds the memory
_MOST_AT_ONCE = 256
_APPROACH_STEPS = 60  # before a red light, or before the contact for FSM and RSS, at which a reference takes over
_REGULATED = (Situation.CUT_IN, Situation.LEAD_BRAKING, Situation.LEAD_SLOWER, Situation.LEAD_STOPPED)
_NO_FRAMES = np.zeros((0, 0, 0), ACTOR)
_STEP_FIELDS = [name for name in ANSWERS.names or () if name.endswith("_step")]


@dataclasses.dataclass(frozen=True)
class _Hearing:
    """All that is known of the crashes that the judge's own worlds hold, with a row for each."""

    evidence: Evidence
    facts: Records
    runs: Records  # The RUN of the careful driver that counts.
    answers: Records


class Judge:
    """Decides whether crashes are the ego's fault. It replays them in worlds of its own.

    Args:
        bank: The scenes of the engines that it will judge.
        reactive: Whether their traffic brakes for the ego.
        n_threads: Threads that share the crashes.
    """

    def __init__(self, bank: SceneBank, reactive: bool, n_threads: int | None = 1) -> None:
        self._bank, self._reactive, self._n_threads = bank, reactive, n_threads
        self._scratch = Engine(bank, 1, n_threads)
        self._space = Workspace.empty(self._scratch.worlds)

    def answers(self, engine: Engine, worlds: IntArray) -> Records:
        """Return the ANSWERS on the first contact of each world's episode so far. The worlds stay as they are.

        An episode without a contact is not at fault, and its `other` is -1.
        """
        worlds = np.asarray(worlds)
        longest = int(engine.worlds.state["step"][worlds].max(initial=0)) + 1
        size = min(max(_STEPS_AT_ONCE // longest, 1), _MOST_AT_ONCE)
        parts = [self._hear(engine, worlds[first : first + size]).answers for first in range(0, len(worlds), size)]
        return np.concatenate([np.zeros(0, ANSWERS), *parts], dtype=ANSWERS)

    def explain(self, engine: Engine, world: int) -> Blame:
        """Return the verdict on one world's first contact, with its reasons."""
        hearing = self._hear_one(engine, world)
        avoids: dict[SafetyModel, bool] = {}
        if SITUATIONS[hearing.answers["situation"][0]] in _REGULATED:
            for model in (SafetyModel.FSM, SafetyModel.RSS):
                runs = np.zeros(1, RUN)
                start = hearing.answers["contact_step"] - _APPROACH_STEPS
                runs["model"], runs["takeover_step"] = model, np.maximum(start, hearing.facts["first_step"])
                avoids[model] = bool(self._drive(hearing.evidence, runs)[0] > 0)
        return build_blame(engine, world, hearing.evidence, hearing.facts, hearing.answers[0], avoids)

    def careful_run(self, engine: Engine, world: int) -> list[Records]:
        """Return the ACTORs that are there at each step of the careful driver's run, from step 0. The ego is first.

        If that driver never takes over, the run is the episode itself.
        """
        hearing = self._hear_one(engine, world)
        runs, last = hearing.runs, hearing.answers["contact_step"][0]
        if runs["takeover_step"][0] < 0:
            runs["takeover_step"] = last
        frames = np.zeros((1, last + STEPS_PAST_CONTACT + 1, self._scratch.worlds.actors.shape[1]), ACTOR)
        self._drive(hearing.evidence, runs, frames)
        return [actors[actors["valid"]] for actors in frames[0, : runs["last_step"][0] + 1]]

    def _hear_one(self, engine: Engine, world: int) -> _Hearing:
        hearing = self._hear(engine, np.array([world]))
        if hearing.answers["other"][0] < 0:
            raise InputError(f"The ego of world {world} has touched nobody. Give a world whose episode had a crash.")
        return hearing

    def _hear(self, engine: Engine, worlds: IntArray) -> _Hearing:
        evidence, facts = self._investigate(engine, worlds)
        contacts, answers = evidence.contacts, np.zeros(len(worlds), ANSWERS)
        conflict = rules.conflicts(facts)
        answers["contact"], answers["situation"] = rules.contacts(facts), rules.situations(facts, conflict)
        breaches = self._breaches(evidence)
        answers["breach"], answers["breach_step"] = breaches["breach"], breaches["breach_step"]
        answers["could_happen"] = breaches["breach_step"] < 0
        answers["ego_blamed"] = rules.is_one_of(CONTACTS, answers["contact"], *rules.BLAMING_CONTACTS)
        answers["ego_blamed"] |= conflict != CLAUSES.index(Clause.NONE)

        runs, answers["clause"] = self._try_careful_driver(evidence, facts, conflict)
        answers["margin"], answers["takeover_step"] = runs["margin"], runs["takeover_step"]
        answers["careful_avoids"] = runs["margin"] > 0
        answers["at_fault"] = answers["could_happen"] & answers["ego_blamed"] & answers["careful_avoids"]

        answers["other"], answers["contact_step"] = facts["track"], contacts["step"]
        for name in ("sight_step", "trigger_step", "closing_speed"):
            answers[name] = facts[name]
        last = contacts["step"].clip(0)
        danger, trigger = (np.where(facts[name] < 0, last, facts[name]) for name in ("danger_step", "trigger_step"))
        speeds = np.hypot(evidence.trails["vx"], evidence.trails["vy"])
        braking_cause, answers["braking_step"] = rules.braking_causes(speeds, danger, trigger, last)
        answers["cause"] = rules.causes(answers, braking_cause)

        untouched = contacts["step"] < 0
        answers[untouched] = 0
        for name in ("other", *_STEP_FIELDS):
            answers[name][untouched] = -1
        return _Hearing(evidence, facts, runs, answers)

    def _investigate(self, engine: Engine, worlds: IntArray) -> tuple[Evidence, Records]:
        """Copy the worlds into the judge's own, and return their evidence and FACTS."""
        count = len(worlds)
        if self._scratch.n_worlds < count:
            self._scratch = Engine(self._bank, count, self._n_threads)
        scratch, scenes = self._scratch, engine.worlds.state["scene"][worlds]
        scratch.restore(engine.snapshot(worlds)._replace(attached={}), np.arange(count))
        slots, steps = scratch.worlds.actors.shape, scratch.worlds.trails.shape
        if (self._space.watches.shape, self._space.poses.shape) != (slots, steps):
            self._space = Workspace.empty(scratch.worlds)
        longest = int(scratch.worlds.state["step"][:count].max()) + 1
        evidence, facts = empty_evidence(scratch.worlds.trails[:count, :longest].copy()), np.zeros(count, FACTS)
        lanes = lane_tables(self._bank, scenes)
        scratch.run(gather_evidence, count, lanes, self._reactive, self._space, evidence)
        contacts = evidence.contacts
        if ((contacts["step"] >= 0) & (contacts["slot"] != contacts["watched"])).any():  # It went on after a contact.
            scratch.run(gather_evidence, count, lanes, self._reactive, self._space, evidence)
        scratch.run(read_facts, count, lanes, evidence, facts)
        return evidence, facts

    def _breaches(self, evidence: Evidence) -> Records:
        """Return the BREACH of each crash."""
        contacts, out = evidence.contacts, np.zeros(len(evidence.contacts), BREACH)
        edges = road_edges(self._bank, self._scratch.worlds.state["scene"][: len(out)])
        tables = (evidence.moments, evidence.others, self._space.poses)
        self._scratch.run(find_breaches, len(out), edges, contacts, *tables, out)
        return out

    def _try_careful_driver(self, evidence: Evidence, facts: Records, conflict: IntArray) -> tuple[Records, IntArray]:
        """Return the RUN that counts in each crash, and its `Clause`.

        The careful driver takes over at the danger, or before a conflict that the ego made. If it crashes too, and
        the ego was reckless, it gets a second run in which it is not.
        """
        last, never = evidence.contacts["step"], np.iinfo(np.int32).max

        def earliest(*steps: IntArray) -> IntArray:
            step = np.maximum(np.where(np.array(steps) < 0, never, steps).min(axis=0), facts["first_step"])
            return np.where(step < last, step, -1)

        ran_red = rules.is_one_of(CLAUSES, conflict, Clause.RAN_RED)
        left_lane = rules.is_one_of(CLAUSES, conflict, Clause.LEFT_LANE)
        crossed = rules.is_one_of(CLAUSES, conflict, Clause.CROSSED_PATH, Clause.IGNORED_SIGN)
        before_red = (facts["red_step"] - _APPROACH_STEPS).clip(0)
        starts = [before_red, facts["swerve_step"], facts["priority_step"]]
        runs = np.zeros(len(facts), RUN)
        runs["takeover_step"] = earliest(facts["danger_step"], np.select([ran_red, left_lane, crossed], starts, -1))
        runs["duties"] = ran_red * Duty.RED_LIGHT + (left_lane | crossed) * Duty.GIVING_WAY
        runs["keeps_lane"] = runs["minds_everybody"] = left_lane
        runs["margin"] = -facts["closing_speed"]
        fails = self._drive(evidence, runs) <= 0

        sped = fails & facts["was_speeding"]
        tailgated = fails & (facts["tailgating_step"] >= 0)
        second = runs.copy()
        start = earliest(runs["takeover_step"], np.where(tailgated, facts["tailgating_step"], -1))
        second["takeover_step"] = np.where(sped | tailgated, start, -1)
        second["duties"] += sped * Duty.SPEED_LIMIT + tailgated * Duty.DISTANCE
        second["minds_everybody"] |= tailgated
        first_margin = runs["margin"].copy()
        counts = self._drive(evidence, second) > first_margin
        runs[counts] = second[counts]
        counts &= conflict == CLAUSES.index(Clause.NONE)
        reckless = {Clause.SPEEDING: counts & sped, Clause.TAILGATING: counts & tailgated}
        return runs, rules.first_that_holds(CLAUSES, reckless, conflict)

    def _drive(self, evidence: Evidence, runs: Records, frames: Records = _NO_FRAMES) -> Records:
        """Play the RUNs, and return their margins."""
        lanes = lane_tables(self._bank, self._scratch.worlds.state["scene"][: len(runs)])
        self._scratch.run(drive_references, len(runs), lanes, self._reactive, self._space, evidence, runs, frames)
        return runs["margin"]
