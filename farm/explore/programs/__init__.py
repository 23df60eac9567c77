"""The hunt with generated Calyx programs: batches of them, and what their failures become."""
