"""PufferDrive 1.0's published driver (Spencer Cheng and PufferAI, MIT) as a planner. It is a reckless driver.

Get `puffer_drive_weights.bin` from PufferDrive's repository as of commit 79af367f of github.com/CILAB-MA/PufferDrive,
since later drivers have other actions. Then, from the folder above this one:

    PUFFERDRIVE_WEIGHTS=puffer_drive_weights.bin adv attack examples.pufferdrive:PufferDrive
"""

import functools
import os

import numpy as np

import adv_envs

MAX_CARS, MAX_SEGMENTS, SIGHT = 63, 200, 50.0  # It sees cars within SIGHT [m].
CELL, SEGMENTS_IN_CELL, REACH = 5.0, 10, 10  # The map is a grid [m], of which it sees REACH cells to each side.
ACCELERATIONS = np.linspace(-2, 2, 7)  # m/s^2. Its simulator applies half of the nominal -4 to 4.
WHEEL_ANGLES = np.linspace(-1, 1, 13).round(3)  # rad


class PufferDrive(adv_envs.BatchPlanner):
    """Takes the network's likeliest action, with the route's end as the goal."""

    def __init__(self):
        if "PUFFERDRIVE_WEIGHTS" not in os.environ:
            raise ValueError("Set PUFFERDRIVE_WEIGHTS to the path of puffer_drive_weights.bin")
        self.network = load_network(os.environ["PUFFERDRIVE_WEIGHTS"])

    def reset(self, briefings):
        """Clear the LSTM's hidden state and cell of each episode."""
        self.briefings, self.grids = briefings, list(map(map_grid, briefings))
        self.memory = np.zeros((len(briefings), 2, 256), np.float32)

    def plan(self, views, episodes):
        """Run the network once for all episodes."""
        briefings = [self.briefings[episode] for episode in episodes]
        observations = np.array(list(map(observe, briefings, [self.grids[episode] for episode in episodes], views)))
        logits, self.memory[episodes] = self.network(observations, self.memory[episodes])
        accelerations = ACCELERATIONS[logits[:, :7].argmax(axis=1)]
        tangents = np.tan(WHEEL_ANGLES[logits[:, 7:].argmax(axis=1)])
        curvatures = np.cos(np.tanh(tangents / 2)) * tangents / [briefing.vehicle.length for briefing in briefings]
        return list(map(adv_envs.Command, accelerations, curvatures))


class Network:
    """The encoders, the LSTM and the actor, from the file's flat array of weights."""

    N_WEIGHTS = 595_925

    def __init__(self, weights):
        def take(*shape):
            nonlocal weights
            taken, weights = np.split(weights, [np.prod(shape)])
            return taken.reshape(shape)

        def layer(n_in, n_out):
            return take(n_out, n_in).T, take(n_out)

        self.encoders = [(layer(n_in, 64), take(64), take(64), layer(64, 64)) for n_in in (7, 13, 7)]
        self.shared, self.actor, _critic = layer(192, 256), layer(256, 20), layer(256, 1)
        self.lstm = np.hstack([take(1024, 256), take(1024, 256)]).T, take(1024) + take(1024)

    def __call__(self, observations, memory):
        """Return the logits, shape (n, 20), and the new memory, for observations of shape (n, 264, 7)."""
        ego, cars, segments = np.split(observations, [1, 1 + MAX_CARS], axis=1)
        kinds = np.eye(7, dtype=np.float32)[segments[..., 6].astype(int)]
        groups = ego, np.concatenate([segments[..., :6], kinds], axis=2), cars
        x = np.hstack([encode(rows, *encoder) for rows, encoder in zip(groups, self.encoders, strict=True)])
        x = 0.5 * x * (1 + np.tanh(0.66285265 * (x + 0.044715 * x**3)))  # GELU, with the constant of their C code.
        x = np.maximum(linear(x, self.shared), 0)
        write, keep, content, show = np.split(linear(np.hstack([x, memory[:, 0]]), self.lstm), 4, axis=1)
        cell = sigmoid(keep) * memory[:, 1] + sigmoid(write) * np.tanh(content)
        hidden = sigmoid(show) * np.tanh(cell)
        return linear(hidden, self.actor), np.stack([hidden, cell], axis=1)


@functools.cache
def load_network(path):
    """Return the network in a file. All batches share it."""
    weights = np.fromfile(path, "<f4")
    if len(weights) != Network.N_WEIGHTS:
        raise ValueError(f"{path} has {len(weights)} weights, not {Network.N_WEIGHTS}. Give PufferDrive 1.0's file")
    return Network(weights)


def linear(x, layer):
    """Apply a pair of a matrix and a bias."""
    return x @ layer[0] + layer[1]


def sigmoid(x):
    """Return the logistic function, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(x / 2)


def encode(rows, first, gain, bias, second):
    """Encode each row, padding too, and return the maximum over the rows."""
    x = linear(rows, first)
    x = (x - x.mean(axis=2, keepdims=True)) / np.sqrt(x.var(axis=2, keepdims=True) + 1e-5)
    return linear(x * gain + bias, second).max(axis=1)


def observe(briefing, grid, view):
    """Return PufferDrive's observation: a row for the ego, 63 for cars and 200 for segments of the map."""
    ego, objects, vehicle = view.ego, view.objects, briefing.vehicle
    cos, sin = np.cos(ego.heading), np.sin(ego.heading)
    to_ego = np.array([[cos, -sin], [sin, cos]])
    rows = np.zeros((1 + MAX_CARS + MAX_SEGMENTS, 7), np.float32)
    goal = (briefing.route[-1] - ego.position) @ to_ego
    rows[0, :5] = *goal / 200, ego.speed / 100, vehicle.width / 15, vehicle.length / 30

    places, turns = (objects.positions - ego.position) @ to_ego, objects.headings - ego.heading
    speeds = np.hypot(*objects.velocities.T)
    cars = np.column_stack([places / 50, objects.sizes[:, ::-1] / (15, 30), np.cos(turns), np.sin(turns), speeds / 100])
    cars = cars[np.hypot(*places.T) <= SIGHT][:MAX_CARS]
    rows[1 : 1 + len(cars)] = cars

    segments = grid.around(ego.position)
    segments[:, :2] = (segments[:, :2] - ego.position) @ to_ego / 50
    segments[:, 4:6] = segments[:, 4:6] @ to_ego
    rows[1 + MAX_CARS :][: len(segments)] = segments
    return rows


class MapGrid:
    """The segments of a map's thinned lines, by the cell that holds their middle."""

    def __init__(self, briefing):
        layers = briefing.lanes, briefing.road_lines, briefing.road_edges
        lines = [(*named, kind) for kind, layer in enumerate(layers) for named in zip(layer.ids, layer, strict=True)]
        lines.sort(key=lambda line: (len(line[0]), line[0]))  # Waymo's ids, in numerical order.
        parts = [(thinned(points[:, :2]), kind) for _, points, kind in lines]
        corners = np.vstack([points for points, _ in parts] or [briefing.route])
        self.low, self.high = corners.min(axis=0), corners.max(axis=0)
        segments = np.vstack([np.zeros((0, 7)), *(segment_rows(*part) for part in parts)])
        cells = self.cell_of(segments[:, :2])
        order = np.lexsort(cells.T)
        is_surplus = np.zeros(len(order), bool)
        is_surplus[SEGMENTS_IN_CELL:] = (cells[order[SEGMENTS_IN_CELL:]] == cells[order[:-SEGMENTS_IN_CELL]]).all(1)
        self.segments, self.cells = segments[order[~is_surplus]], cells[order[~is_surplus]]

    def cell_of(self, positions):
        """Return the column and the row of each position."""
        return ((positions - self.low) // CELL).astype(int)

    def around(self, position):
        """Return a copy of the first segments on a spiral from a position's cell. Outside the grid there are none."""
        cell = self.cell_of(position)
        is_inside = ((cell >= 0) & (cell <= self.cell_of(self.high))).all()
        steps = self.cells - cell
        near = np.flatnonzero((np.abs(steps) <= REACH).all(axis=1) & is_inside)
        order = np.argsort(spiral()[steps[near, 0], steps[near, 1]], kind="stable")
        return self.segments[near[order[:MAX_SEGMENTS]]]


map_grid = functools.lru_cache(maxsize=256)(MapGrid)  # Episodes on one scene share their briefing.


@functools.cache
def spiral():
    """Return each cell's place on the spiral, indexed by its signed steps from the middle."""
    side = 2 * REACH + 1
    moves = [1j**leg for leg in range(2 * side) for _ in range(leg // 2 + 1)]
    cells = np.cumsum([0, *moves])[: side**2].round()
    places = np.zeros((side, side), int)
    places[cells.real.astype(int), cells.imag.astype(int)] = np.arange(side**2)
    return places


def thinned(points):
    """Drop the middle one of any three points that span under 0.1 m^2, until none do. Short lines stay whole."""
    kept, n_before = points.tolist(), 0
    while len(points) > 10 and len(kept) != n_before:
        n_before, index = len(kept), 0
        while index + 2 < len(kept):
            (ax, ay), (bx, by), (cx, cy) = kept[index : index + 3]
            if abs((bx - ax) * (cy - ay) - (by - ay) * (cx - ax)) / 2 < 0.1:
                del kept[index + 1]
            index += 1
    return np.array(kept)


def segment_rows(points, kind):
    """Return each segment's middle [m], scaled half length and width, direction and kind."""
    halves = np.diff(points, axis=0) / 2
    lengths, ones = np.hypot(*halves.T), np.ones(len(halves))
    directions = halves / np.maximum(lengths, 1e-9)[:, None]
    return np.column_stack([points[:-1] + halves, lengths / 100, 0.001 * ones, directions, kind * ones])
