"""The built-in planners. They use only what any `Planner` sees."""

# Each name is a POLICY. Its class is imported on first use.
PLANNERS: dict[str, str] = {
    # name: "module:Class"
    "pdm": "adv_envs.planners.pdm:PDM",
}
