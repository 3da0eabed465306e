"""Pictures of worlds: top-down frames, videos and a window."""
