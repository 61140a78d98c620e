"""Networks that are trained from nothing."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from dip_hf.media.encoders import vgg_features


def _conv(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)]


def cnn(channels: int, side: int, outputs: int) -> nn.Module:
    """Two convolutional and two dense layers."""
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * (side // 4) ** 2, 128), nn.ReLU(), nn.Linear(128, outputs)),
    )


def small(channels: int, side: int, outputs: int) -> nn.Module:
    """`cnn` with strides in place of pooling, at a third of the cost."""
    return nn.Sequential(
        *(nn.Conv2d(channels, 16, 4, 2, 1), nn.ReLU(), nn.Conv2d(16, 32, 4, 2, 1), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(32 * (side // 4) ** 2, 128), nn.ReLU(), nn.Linear(128, outputs)),
    )


def stacked(depth: int, channels: int, side: int, outputs: int) -> nn.Module:
    """One to four convolutions, of which the first two halve the size, and two dense layers."""
    layers: list[nn.Module] = []
    for level in range(depth):
        shape = (4, 2, 1) if level < 2 else (3, 1, 1)
        layers += [nn.Conv2d(16 if level else channels, 16, *shape), nn.ReLU()]
    flat = 16 * (side // 2 ** min(depth, 2)) ** 2
    head = (nn.Flatten(), nn.Linear(flat, 128), nn.ReLU(), nn.Linear(128, outputs))
    return nn.Sequential(*layers, *head)


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            *_conv(inputs, outputs, stride), nn.ReLU(), *_conv(outputs, outputs)
        )
        self.skip = nn.Identity() if stride == 1 else nn.Conv2d(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return (self.body(features) + self.skip(features)).relu()


def _head(width: int, outputs: int) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, outputs)]


def resnet20(channels: int, side: int, outputs: int) -> nn.Module:
    widths = [16] * 4 + [32] * 3 + [64] * 3
    blocks = map(_Residual, widths, widths[1:], strict=False)
    return nn.Sequential(*_conv(channels, 16), nn.ReLU(), *blocks, *_head(64, outputs))


def vgg19(channels: int, side: int, outputs: int) -> nn.Module:
    features = vgg_features((2, 2, 4, 4, 4), batch_norm=True)
    features[0] = nn.Conv2d(channels, 64, 3, padding=1)
    return nn.Sequential(features, *_head(512, outputs))


IMAGE_NETWORKS: dict[str, Callable[[int, int, int], nn.Module]] = {
    "small": small,
    "cnn": cnn,
    "resnet20": resnet20,
    "vgg19": vgg19,
    **{f"conv{depth}": partial(stacked, depth) for depth in range(1, 5)},
}


class Bag(nn.Module):
    """The maximum and the mean of word vectors, and two dense layers. Word 0 is padding."""

    def __init__(self, words: int, outputs: int, width: int = 32) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words, width)
        nn.init.normal_(self.vectors.weight, std=0.1)
        self.head = nn.Sequential(nn.Linear(2 * width, 64), nn.ReLU(), nn.Linear(64, outputs))

    def forward(self, words: Tensor) -> Tensor:
        vectors, real = self.vectors(words), words[..., None] != 0
        most = vectors.masked_fill(~real, -1).amax(dim=1)
        return self.head(torch.cat([most, (vectors * real).sum(dim=1) / real.sum(dim=1)], dim=1))


class Lstm(nn.Module):
    """Word vectors, one LSTM layer, and the maximum over time. Word 0 is padding."""

    def __init__(self, words: int, outputs: int, width: int = 64) -> None:
        super().__init__()
        self.vectors = nn.Embedding(words, width)
        nn.init.normal_(self.vectors.weight, std=0.1)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(width, outputs))

    def forward(self, words: Tensor) -> Tensor:
        states, _ = self.lstm(self.vectors(words))
        return self.head(states.masked_fill(words[..., None] == 0, -1).amax(dim=1))


TEXT_NETWORKS: dict[str, Callable[[int, int], nn.Module]] = {"bag": Bag, "lstm": Lstm}
