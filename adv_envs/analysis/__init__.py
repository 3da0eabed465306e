"""Judging what happened: how real an attack looks, who hit whom, and whether there was an escape."""
