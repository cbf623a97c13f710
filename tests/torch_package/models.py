"""Small models for the package, with random weights, and the shapes that they need."""

import torch
from torch import nn

import ck_gen

FP8 = torch.float8_e4m3fnuz
WIDTH, HEADS, TOKENS = 128, 2, 32


class Block(nn.Module):
    """`bmm` is the function for the attention's products."""

    def __init__(self, linear=nn.Linear):
        super().__init__()
        self.bmm = torch.bmm
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(2))
        self.qkv, self.out = linear(WIDTH, 3 * WIDTH), linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(linear(WIDTH, 2 * WIDTH), nn.GELU(), linear(2 * WIDTH, WIDTH))

    def forward(self, x):
        q, k, v = self.qkv(self.norms[0](x)).view(len(x), 3, HEADS, -1).permute(1, 2, 0, 3)
        weights = (self.bmm(q, k.mT) * q.shape[-1] ** -0.5).softmax(-1)
        x = x + self.out(self.bmm(weights, v).transpose(0, 1).flatten(1))
        return x + self.mlp(self.norms[1](x))


def quantized(x):
    """In fp8, with a scale for each row."""
    scales = x.float().abs().amax(1, keepdim=True) / torch.finfo(FP8).max
    return (x / scales).to(FP8), scales


def dequantizing_mm(a, b, a_scales, b_scales, bias=None, out_dtype=torch.float64):
    """`torch._scaled_mm`, which has no row-wise kernel for the CPU, summed as on a GPU."""
    wide = torch.promote_types(out_dtype, torch.float32)
    product = a.to(wide) @ b.to(wide) * a_scales * b_scales
    return (product if bias is None else product + bias).to(out_dtype)


class Fp8Linear(nn.Linear):
    scaled_mm = staticmethod(torch._scaled_mm)

    def forward(self, x):
        (a, a_scales), (b, b_scales) = quantized(x), quantized(self.weight)
        return self.scaled_mm(a, b.t(), a_scales, b_scales.t(), self.bias, out_dtype=x.dtype)


def cnn():
    layers = nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(WIDTH, 10))


def examples():
    """By name: a model and its input, in bf16."""
    torch.manual_seed(0)
    tokens = torch.randn(TOKENS, WIDTH)
    images = torch.randn(2, 3, 13, 13).to(memory_format=torch.channels_last)
    pairs = {"bf16": (Block(), tokens), "fp8": (Block(Fp8Linear), tokens), "cnn": (cnn(), images)}
    return {name: (model.bfloat16(), x.bfloat16()) for name, (model, x) in pairs.items()}


def shapes():
    return [shape for pair in examples().values() for shape in ck_gen.shapes_of(*pair)]


def trained(*, is_whole):
    """A CNN with a strided, a grouped and a transposed layer, and its input, in f16.

    The whole one also has biases, three channels of input and a linear layer.
    """
    torch.manual_seed(0)
    channels = 3 if is_whole else 8
    layers = [
        *(nn.Conv2d(channels, 16, 3, stride=2, padding=1, bias=is_whole), nn.Tanh()),
        *(nn.Conv2d(16, 16, 3, padding=1, groups=2, bias=False), nn.Tanh()),
        nn.ConvTranspose2d(16, 8, 3, stride=2, padding=1, output_padding=1),
    ]
    if is_whole:
        layers += [nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(WIDTH, 16)]
    images = torch.randn(8, channels, 20, 20).to(memory_format=torch.channels_last)
    return nn.Sequential(*layers).half(), images.half()
