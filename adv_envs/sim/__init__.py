"""The batched engine: kernels for vehicles, collisions, sensors, routes and traffic, and the state they work on."""
