"""Jobs: matrices of runs, read from TOML and started by hand or by the clock."""
