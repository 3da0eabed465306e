"""`adv bench`: the engine and each method, timed beside what they replace."""
