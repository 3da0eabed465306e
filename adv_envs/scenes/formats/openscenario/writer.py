"""Writes scenes as OpenSCENARIO, each with its map in OpenDRIVE."""

import datetime
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from adv_envs._support.arrays import FloatArray
from adv_envs.scenes.crash_playback import as_simulated, attacker_of
from adv_envs.scenes.formats.local_frame import in_local_frame, local_origin
from adv_envs.scenes.formats.names import file_stem
from adv_envs.scenes.formats.opendrive.writer import to_opendrive
from adv_envs.scenes.formats.openscenario.entities import EGO, Entity, add_entity, entities_of, entity_of
from adv_envs.scenes.formats.openscenario.storyboard import Storyboard
from adv_envs.scenes.formats.openscenario.versions import Standard
from adv_envs.scenes.formats.xml_writing import add, save
from adv_envs.scenes.scene import Scene


def write_openscenario(scenes: Iterable[tuple[Scene, str]], folder: Path, free_ego: bool, version: Standard) -> None:
    """Write a `.xosc` and a `.xodr` for each scene, in the subfolder of its split or "", into an existing folder."""
    for number, (scene, split) in enumerate(scenes):
        (folder / split).mkdir(exist_ok=True)
        stem = file_stem(number, scene.id)
        scenario, road_map = to_documents(scene, f"{stem}.xodr", free_ego, version)
        save(scenario, folder / split / f"{stem}.xosc")
        save(road_map, folder / split / f"{stem}.xodr")


def to_documents(scene: Scene, map_name: str, free_ego: bool, version: Standard) -> tuple[Element, Element]:
    """Return the scenario and its map.

    Args:
        scene: The scene. The tracks of a failure move as they did in its crash.
        map_name: The name of the map's file.
        free_ego: Whether the ego gets a start and the log's route instead of a trajectory.
        version: The version to write.
    """
    origin = local_origin(scene)
    log, played = in_local_frame(scene, origin), in_local_frame(as_simulated(scene, whole_log=free_ego), origin)
    road_map, light_ids = to_opendrive(log, version.name_light)
    entities = entities_of(played)

    root = Element("OpenSCENARIO")
    date = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
    about = {"date": date, "author": "adv-drive", "description": f"Scene {scene.id} ({scene.dataset})"}
    add(root, "FileHeader", revMajor=1, revMinor=version.minor_version, **about)
    # With the ego free there is no reported time to keep to, so nobody waits for the start of a follower's clip.
    start_time = scene.crash.start_time if scene.crash and not free_ego else 0.0
    times = (start_time + played.dt * np.arange(played.n_steps)).round(6)
    _add_facts(root, scene, entities, times, origin, free_ego)
    add(root, "CatalogLocations")
    add(root, "RoadNetwork/LogicFile", filepath=map_name)
    bodies = add(root, "Entities")
    storyboard = Storyboard(root, version, times, list(entities.values()))
    for entity in entities.values():
        add_entity(bodies, entity, version.model(entity), version.properties(entity))
        if free_ego and entity.name == EGO:
            logged = entity_of(log, log.ego, EGO)
            storyboard.add_free_ego(entity, logged.poses[logged.valid])
        else:
            storyboard.add_motion(entity)
    storyboard.add_lights(light_ids, played.lights.states, EGO)
    return root, road_map


def _add_facts(
    root: Element, scene: Scene, entities: dict[int, Entity], times: FloatArray, origin: FloatArray, free_ego: bool
) -> None:
    """Add what a reader wants to know of the file, as parameters that nothing in it refers to."""
    paths = scene.crash.paths if scene.crash else None
    facts: dict[str, str | float] = {"EgoMotion": "free" if free_ego else "crash" if paths else "log"}
    for name, track in (("AttackerName", attacker_of(scene)), ("CrashWith", scene.crash.other if scene.crash else -1)):
        if track in entities:
            facts[name] = entities[track].name
    if paths and not free_ego:
        facts["CrashTime"] = times[paths.n_steps - 1]
    if scene.held_steps:
        facts["EgoHeldUntil"] = round(scene.held_steps * scene.dt, 6)
    facts |= zip(("OriginX", "OriginY", "OriginZ"), origin.tolist(), strict=True)
    declarations = add(root, "ParameterDeclarations")
    for name, value in facts.items():
        kind = "string" if isinstance(value, str) else "double"
        add(declarations, "ParameterDeclaration", name=name, parameterType=kind, value=value)
