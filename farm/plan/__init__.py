"""Turns a request into a plan: the tasks of a run, and what each layer is judged by."""
