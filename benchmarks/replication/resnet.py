"""Features of images from a ResNet-18 that was trained on ImageNet.

The layers are written out here, under the names that the published weights use, because timm and
torchvision would each tie the benchmarks to one build of torch.
"""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

WEIGHTS = "timm/resnet18.a1_in1k"
# ImageNet's channel means and deviations, with which the weights were trained.
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
BATCH = 32  # small enough for a batch's activations to stay in a CPU's cache


class Block(nn.Module):
    """Two convolutions and a shortcut. A block that widens also halves the resolution."""

    def __init__(self, before, after):
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample = nn.Sequential()
        if stride > 1:
            projection = nn.Conv2d(before, after, 1, stride, bias=False)
            self.downsample.extend([projection, nn.BatchNorm2d(after)])

    def forward(self, x):
        hidden = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(hidden)) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """Gives the 512 pooled features that `fc` would turn into ImageNet's logits."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.layer4 = nn.Sequential(Block(256, 512), Block(512, 512))
        self.fc = nn.Linear(512, 1000)

    def forward(self, images):
        x = self.bn1(self.conv1((images / 255 - MEAN) / DEVIATION)).relu()
        x = nn.functional.max_pool2d(x, 3, stride=2, padding=1)
        return self.layer4(self.layer3(self.layer2(self.layer1(x)))).mean(dim=(2, 3))


def pretrained_resnet():
    network = ResNet18()
    network.load_state_dict(load_file(hf_hub_download(WEIGHTS, "model.safetensors")))
    return network.eval().to(memory_format=torch.channels_last)


@torch.inference_mode()
def resnet_features(images):
    """Return features[n, 512] for the bytes images[n, channel, height, width]."""
    network = pretrained_resnet()
    batches = torch.from_numpy(images).split(BATCH)
    return np.concatenate([network(batch).numpy() for batch in batches])
