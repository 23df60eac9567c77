"""Calyx as a language: its source text, its passes and flags, and the data files of fud."""
