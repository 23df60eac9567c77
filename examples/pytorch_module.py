"""Checks a PyTorch module in Calyx hardware. It needs `pip install torch onnxscript`."""

import torch
from torch import nn

from farm import api

torch.manual_seed(0)
network = nn.Sequential(
    nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8 * 5 * 5, 10)
)
image = torch.randn(1, 1, 12, 12)

result = api.submit(network, input=image, runtime="native")
print(result.verdict, "in", result.cycles, "cycles")

hardware = torch.from_numpy(api.outputs(result.run)["output"])
print("largest difference from PyTorch:", (hardware - network(image)).abs().max().item())
