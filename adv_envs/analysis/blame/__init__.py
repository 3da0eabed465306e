"""Whose fault a crash is. `judge.Judge` decides; `terms` and `severity` need no engine."""
