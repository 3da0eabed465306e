"""`adv harden`: rounds of search and training that take a driver's own faults out of it."""
