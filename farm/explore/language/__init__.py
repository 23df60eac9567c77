"""Generated Calyx programs: their tree, their source, and their right answers."""
