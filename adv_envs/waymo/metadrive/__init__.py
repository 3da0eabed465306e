"""MetaDrive: the second back end of `AdvWaymo-v0`, and the reference for the native engine."""
