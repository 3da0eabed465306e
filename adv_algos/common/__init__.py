"""What all methods share: the SB3 face of a task, and files of models."""
