"""Values that the `adv` command shows in its help. This module imports nothing, so that the help stays quick."""

LEAST_SUCCESS = 0.5  # without attack. A policy that parks or leaves the road is never at fault in a crash.
RETEST_BUDGET = 256  # episodes near each finding
