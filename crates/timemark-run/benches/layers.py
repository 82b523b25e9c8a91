"""Launches 30,000 small kernels from PyTorch's modules, and prints the clock before and after.

Given a path, it runs under torch.profiler, prints that one's table, and saves its trace there.
"""

import sys
import time
from contextlib import nullcontext

import torch
from torch import nn


def print_the_clock() -> None:
    torch.cuda.synchronize()
    print(f"clock: {time.monotonic():.6f}", flush=True)


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    layers = (nn.Sequential(nn.Linear(256, 256), nn.LayerNorm(256), nn.GELU()) for _ in range(20))
    model, batch = nn.Sequential(*layers).cuda(), torch.randn(8, 256, device="cuda")
    for _ in range(5):
        model(batch)
    with torch.profiler.profile() if sys.argv[1:] else nullcontext() as profiler:
        print_the_clock()
        for _ in range(500):
            model(batch)
        print_the_clock()
    if profiler:
        profiler.export_chrome_trace(sys.argv[1])
        print(profiler.key_averages().table())
