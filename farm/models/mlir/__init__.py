"""MLIR: linalg on tensors, and StableHLO."""
