"""Pictures of worlds: top-down frames, GIFs and a window."""
