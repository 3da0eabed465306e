"""Your own data: write a log as CSV, load it, and attack a driver in it. The log here is synthetic."""

import argparse
import csv
from pathlib import Path

import adv_algos
import adv_envs

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--out", type=Path, default=Path("logs/own_data"))
folder = parser.parse_args().out
folder.mkdir(parents=True, exist_ok=True)

with (folder / "tracks.csv").open("w", newline="") as file:
    writer = csv.writer(file)
    writer.writerow(["scene_id", "track_id", "time", "x", "y", "heading", "length", "width", "type", "is_ego"])
    for drive, speed in enumerate((8, 10, 12)):
        for time in (step / 10 for step in range(91)):  # The ego drives east, and a car crosses behind it.
            writer.writerow([f"synthetic{drive}", "ego", time, speed * (time - 5), 0, 0, 4.5, 1.8, "car", 1])
            writer.writerow([f"synthetic{drive}", "other", time, 0, 8 * (time - 7), 1.5708, 4.5, 1.8, "car", 0])

scenes = adv_envs.load_scenes(folder / "tracks.csv")
summary = adv_algos.evaluate("replay", data=scenes, adversary="cat").summary()
print(
    f"{scenes}: crash rate {summary['unattacked']['crash_rate']:.0%} as logged, {summary['crash_rate']:.0%} under cat"
)
