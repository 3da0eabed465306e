"""`adv bench`: the engine timed beside MetaDrive."""
