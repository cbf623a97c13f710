"""Small layers of today's language models, with experts as `transformers` holds them."""

import torch
from torch import nn
from torch.nn import functional

FP4_VALUES = (0, 0.5, 1, 1.5, 2, 3, 4, 6)


def unchanged(rows):
    return rows


class PlainExperts(nn.Module):
    def __init__(self, model_dim, inter_dim, experts, act_fn=functional.silu):
        super().__init__()
        self.gate_up_proj = nn.Parameter(torch.randn(experts, 2 * inter_dim, model_dim) / 8)
        self.down_proj = nn.Parameter(torch.randn(experts, model_dim, inter_dim) / 8)
        self.act_fn = act_fn

    def forward(self, tokens, ids, weights, rounded=unchanged, weighs_input=False):
        """`rounded` is what the input of each stage goes through."""
        rows = rounded(tokens).repeat_interleave(ids.shape[1], 0)
        known = (ids >= 0) & (ids < len(self.down_proj))
        ids, weights = (ids * known).flatten(), (weights * known).reshape(-1, 1)
        before, after = (weights, known.reshape(-1, 1)) if weighs_input else (1, weights)
        gate, up = (self._times(self.gate_up_proj[ids], rows) * before).to(rows.dtype).chunk(2, -1)
        outputs = self._times(self.down_proj[ids], rounded(self.act_fn(gate) * up)) * after
        return outputs.unflatten(0, (len(tokens), -1)).sum(1).to(tokens.dtype)

    @staticmethod
    def _times(matrices, rows):
        return (matrices @ rows[:, :, None])[:, :, 0]


class MixtralLayer(nn.Module):
    def __init__(self, model_dim=128, inter_dim=192, experts=4, topk=2):
        super().__init__()
        self.router = nn.Parameter(torch.randn(experts, model_dim))
        self.experts = PlainExperts(model_dim, inter_dim, experts)
        self.topk = topk

    def route(self, tokens):
        weights, ids = (tokens[:, None] * self.router).sum(-1).float().topk(self.topk)
        return ids, (weights / 8).softmax(-1)

    def forward(self, tokens):
        return self.experts(tokens, *self.route(tokens))


class GroupedLinear(nn.Module):
    def __init__(self, groups=4, inputs=64, outputs=48):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(groups, outputs, inputs))

    def forward(self, rows, offsets, grouped_mm=torch._grouped_mm):
        return grouped_mm(rows, self.weight.mT, offsets)


def quantized(tensor, dtype, rows=1, columns=None):
    """With a scale for each block of so many rows and columns. 0 rows stand for a whole matrix."""
    *_, height, width = tensor.shape
    rows, columns = rows or height, columns or width
    largest = 127 if dtype == torch.int8 else torch.finfo(dtype).max
    sizes = tensor.float().abs().reshape(-1, 1, height, width)
    scales = functional.max_pool2d(sizes, (rows, columns), ceil_mode=True) / largest
    scales = scales.reshape(*tensor.shape[:-2], *scales.shape[-2:]).clamp_min(1e-30)
    of_each = scales.repeat_interleave(rows, -2).repeat_interleave(columns, -1)
    of_each = of_each[..., :height, :width]
    scaled = (tensor.float() / of_each).clamp(-largest, largest)
    values = (scaled.round() if dtype == torch.int8 else scaled).to(dtype)
    return values, scales, values.float() * of_each


def random_mx(rows, k, dtype):
    """A matrix, its scales, and the values that they stand for."""
    exponents = torch.randint(124, 130, (rows, k // 32), dtype=torch.uint8)
    if dtype == torch.float4_e2m1fn_x2:
        codes = torch.randint(16, (rows, k), dtype=torch.uint8)
        values = torch.tensor([*FP4_VALUES, *(-each for each in FP4_VALUES)])[codes.long()]
        matrix = (codes[:, ::2] | codes[:, 1::2] << 4).view(dtype)
    else:
        values = matrix = torch.randn(rows, k).to(dtype)
    scales = exponents.view(torch.float8_e8m0fnu)
    return matrix, scales, values.double() * scales.double().repeat_interleave(32, 1)
