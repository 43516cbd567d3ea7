"""jshadow's networks in PyTorch, with the same weights: the peers of benchmarks and the oracles of tests."""

from collections.abc import Callable

import numpy as np
import torch
import transformers
from flax import nnx
from torch import Tensor, nn
from torch.nn import functional

from jshadow.models import dinov2, semantic
from jshadow.models.fcn import Fcn
from jshadow.models.patch_cnn import PatchCnn
from jshadow.models.pretrained import Weights


def channels_first(pixels: np.ndarray) -> Tensor:
    """In PyTorch's channels-last memory format, its fastest on a CPU."""
    return torch.tensor(np.asarray(pixels)).permute(0, 3, 1, 2).float()


def normalise(photos: Tensor) -> Tensor:
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (photos / 255 - mean) / deviation


def enlarge(planes: Tensor, factor: int) -> Tensor:
    return functional.interpolate(planes, scale_factor=factor, mode="bilinear")


def conv(layer: nnx.Conv | semantic.Conv) -> nn.Conv2d:
    axes = (3, 2, 0, 1) if isinstance(layer, nnx.Conv) else (3, 1, 0, 2)
    kernel = torch.tensor(np.asarray(layer.kernel[...])).permute(axes).contiguous()
    twin = nn.Conv2d(kernel.shape[1], len(kernel), kernel.shape[2], padding=layer.padding, device="meta")
    twin.weight = nn.Parameter(kernel)
    twin.bias = nn.Parameter(torch.tensor(np.asarray(layer.bias[...])))
    return twin.to(memory_format=torch.channels_last)


class TorchPatchCnn(nn.Module):
    def __init__(self, network: PatchCnn) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for stage in network.stages:
            for layer in stage:
                self.features.extend([conv(layer), nn.ReLU(inplace=True)])
            self.features.append(nn.MaxPool2d(2))
        self.features.extend([conv(network.last), nn.ReLU(inplace=True)])
        self.dense = conv(network.dense)

    def forward(self, patches: Tensor) -> Tensor:
        features = self.features(patches / 64 - 2).permute(0, 2, 3, 1).flatten(1)
        return functional.linear(features, self.dense.weight.flatten(1), self.dense.bias).view(-1, 32, 32).mT


class Unfolded(nn.Module):
    """A convolution as one matrix product. oneDNN's own takes 40 s for fc6's gradient on a CPU with only AVX2."""

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(layer.weight.detach().flatten(1)), layer.bias
        self.side = layer.kernel_size[0]

    def forward(self, planes: Tensor) -> Tensor:
        windows = functional.unfold(planes, self.side, padding=self.side // 2).mT.contiguous()
        return functional.linear(windows, self.weight, self.bias).mT.unflatten(2, planes.shape[2:])


class TorchFcn(nn.Module):
    def __init__(self, network: Fcn) -> None:
        super().__init__()
        self.vgg = nn.ModuleList(map(conv, network.vgg))
        self.vgg[-2] = Unfolded(self.vgg[-2])
        self.scores = nn.ModuleList(map(conv, network.scores))

    def forward(self, photos: Tensor) -> Tensor:
        planes, pooled = normalise(photos), []
        for index, layer in enumerate(self.vgg):
            planes = layer(planes).relu_()
            if index in (1, 3, 6, 9, 12):
                pooled.append(planes := functional.max_pool2d(planes, 2))
            elif index > 12:
                planes = functional.dropout(planes, training=self.training)
        fine, middle, coarse = (score(x) for score, x in zip(self.scores, (*pooled[2:4], planes), strict=True))
        return enlarge(fine + enlarge(middle + enlarge(coarse, 2), 2), 8)[:, 0]


def hugging_face_dinov2(weights: Weights, depth: int) -> transformers.Dinov2Model:
    width = len(weights["layernorm.bias"])
    config = transformers.Dinov2Config(
        hidden_size=width, num_hidden_layers=depth, num_attention_heads=dinov2.HEADS, image_size=518
    )
    state = {name: torch.tensor(array) for name, array in weights.items()}
    return transformers.Dinov2Model.from_pretrained(None, config=config, state_dict=state).eval()


class TorchSemantic(nn.Module):
    """From a network whose adapters are not yet merged, and its backbone's pretrained `weights`."""

    def __init__(self, network: semantic.Semantic, weights: Weights) -> None:
        super().__init__()
        weights = dict(weights)
        for index, block in enumerate(network.backbone.blocks):
            for layer, names in (
                (block.projections, [f"attention.attention.{part}" for part in ("query", "key", "value")]),
                (block.mix_heads, ["attention.output.dense"]),
                (block.expand, ["mlp.fc1"]),
                (block.contract, ["mlp.fc2"]),
            ):
                change = np.matmul(*layer.adapter.factors()).T
                for name, part in zip(names, np.split(change, len(names)), strict=True):
                    name = f"encoder.layer.{index}.{name}.weight"
                    weights[name] = weights[name] + part
        self.backbone = hugging_face_dinov2(weights, len(network.backbone.blocks))
        for name in ("down", "up", "from_palette"):
            setattr(self, name, nn.ModuleList(map(conv, getattr(network, name))))
        for name in ("from_tokens", "prior", "classifiers"):
            setattr(self, name, conv(getattr(network, name)))
        self.residuals = nn.ModuleList(
            nn.Sequential(conv(block.first), nn.ReLU(inplace=True), conv(block.second))
            for block in (network.think, *network.refine)
        )

    def residual(self, index: int, planes: Tensor) -> Tensor:
        standard = functional.layer_norm(planes.permute(0, 2, 3, 1), planes.shape[1:2], eps=0.1)
        return planes + self.residuals[index](standard.permute(0, 3, 1, 2))

    def forward(self, photos: Tensor) -> Tensor:
        rows, columns = photos.shape[2] // 16, photos.shape[3] // 16
        shrunk = functional.interpolate(photos, (14 * rows, 14 * columns), mode="bilinear")
        states = self.backbone(normalise(shrunk), output_hidden_states=True).hidden_states
        tokens = torch.cat([self.backbone.layernorm(states[layer][:, 1:]) for layer in semantic.LAYERS], -1)
        planes = ((photos + 12) / 100).log()
        colours, skips = [planes], []
        for layer, side in zip(self.down, (4, 2, 2), strict=True):
            kernel = layer.weight.view(len(layer.weight), side, side, -1).permute(0, 3, 1, 2)
            skips.append(planes := functional.conv2d(planes, kernel, layer.bias, stride=side).relu_())
            colours.append(functional.avg_pool2d(colours[-1], side))
        tokens = self.from_tokens(0.25 * tokens.unflatten(1, (rows, columns)).permute(0, 3, 1, 2))
        planes = self.residual(0, skips[2] + tokens)
        prior = self.prior(planes).float()
        radius, means = semantic.PALETTE_RADIUS, []
        for weight in (prior.sigmoid() ** 2 + 1e-3, (-prior).sigmoid() ** 2 + 1e-3):
            weighted = torch.cat([weight * colours[3], weight], 1)
            sums = 0.1 * weighted.mean((2, 3), keepdim=True)
            sums = sums + functional.avg_pool2d(weighted, 2 * radius + 1, 1, radius, count_include_pad=False)
            means.append(sums[:, :3] / sums[:, 3:])
        palette = torch.cat(means, 1)
        for level in range(2):
            palette, colour = enlarge(palette, 2), colours[2 - level]
            contrast = self.from_palette[level](colour.repeat(1, 2, 1, 1) - palette)
            planes = self.residual(level + 1, enlarge(0.5 * self.up[level](planes), 2) + skips[1 - level] + contrast)
        slopes, offset = self.classifiers(planes).float().split(3, 1)
        return torch.cat([slopes, offset + enlarge(prior, 4) - (slopes * colour).sum(1, keepdim=True)], 1)


def fuse_patch_by_patch(predict: Callable[[np.ndarray], np.ndarray], photo: np.ndarray, batch: int) -> np.ndarray:
    """Section 5 as it is written. `predict` maps `batch` patches to their probabilities."""
    distances = np.hypot(*(np.indices((32, 32)) - 15.5))
    gaussian = np.exp(-(distances**2) / (2 * 8))
    total, weights = np.zeros((2, *photo.shape[:2]))
    corners = list(np.ndindex(photo.shape[0] - 31, photo.shape[1] - 31))
    for start in range(0, len(corners), batch):
        chosen = corners[start : start + batch]
        patches = [photo[top : top + 32, left : left + 32] for top, left in chosen]
        weighted = gaussian * np.asarray(predict(np.stack(patches + patches[:1] * (batch - len(chosen)))))
        for (top, left), patch in zip(chosen, weighted, strict=False):
            total[top : top + 32, left : left + 32] += patch
            weights[top : top + 32, left : left + 32] += gaussian
    return total / weights
