# The package's public names. `lazy_loader` reads this file, and imports each name when it is first used.
from .core.planning import BatchPlanner as BatchPlanner
from .core.planning import Briefing as Briefing
from .core.planning import Command as Command
from .core.planning import Planner as Planner
from .core.planning import Trajectory as Trajectory
from .core.planning import View as View
from .errors import SceneError as SceneError
from .planners.own_loop import start_planner as start_planner
from .scenes import LightState as LightState
from .scenes import Scene as Scene
from .scenes import SceneSet as SceneSet
from .scenes import TrackKind as TrackKind
from .scenes import export_scenes as export_scenes
from .scenes import load_scenes as load_scenes
from .scenes import synthetic_scenes as synthetic_scenes
from .sim.dynamics.specification import Vehicle as Vehicle

__version__: str
ENVIRONMENTS: dict[str, str]
