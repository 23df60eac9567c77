"""Hunts for failures: the pass matrix, random networks, and the faults already known."""
