"""Tiny models. A function gives one with the same weights each time, and a function for its loss."""

import time

import torch
from torch import nn

DELAY = 0.1


class Layer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(width, width), nn.ReLU())

    def forward(self, x):
        return x + self.mlp(x)


class Net(nn.Module):
    def __init__(self, width=8, layers=2):
        super().__init__()
        self.layers = nn.ModuleList(Layer(width) for _ in range(layers))
        self.head = nn.Linear(width, 1)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


class Break(nn.Module):
    def forward(self, x):
        torch._dynamo.graph_break()
        return x


def net():
    torch.manual_seed(0)
    model = Net()
    return model, lambda: model(torch.ones(2, 8)).sum()


def llama():
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "vocab_size": 16, "num_hidden_layers": 2}
    model = LlamaForCausalLM(LlamaConfig(num_attention_heads=2, use_cache=False, **sizes))
    tokens = torch.arange(8).view(2, 4)
    return model, lambda: model(tokens, labels=tokens).loss


def resnet():
    from torchvision.models.resnet import BasicBlock, ResNet

    torch.manual_seed(0)
    model, images = ResNet(BasicBlock, [1, 1, 1, 1], 2), torch.randn(2, 3, 8, 8)
    return model, lambda: model(images).sum()


class _SlowBackward(torch.autograd.Function):
    @staticmethod
    def forward(_context, x):
        return x.clone()

    @staticmethod
    def backward(_context, gradient):
        time.sleep(DELAY)
        return gradient


def delay_backward(module):
    forward = module.forward
    module.forward = lambda x: _SlowBackward.apply(forward(x))


class SlowData(torch.utils.data.Dataset):
    def __init__(self, item, count):
        self.item, self.count = item, count

    def __len__(self):
        return self.count

    def __getitem__(self, _index):
        time.sleep(DELAY)
        return self.item
