"""Reference drivers from safety regulation, which the verdict on a crash, a shield and planners share."""
