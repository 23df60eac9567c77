"""Runs tasks, and judges their results."""
