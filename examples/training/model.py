"""A small classifier, and made-up data for it."""

import torch
from torch import nn

FEATURES, CLASSES = 16, 4


class Classifier(nn.Module):
    def __init__(self, width=64):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(FEATURES, width), nn.ReLU(), nn.Linear(width, CLASSES))

    def forward(self, points):
        if self.training:
            points = points + 0.1 * torch.randn(points.shape).cuda()
        return self.layers(points)


def clusters(count):
    """Noisy points around one centre for each class."""
    labels = torch.arange(count) % CLASSES
    points = 4 * torch.eye(CLASSES, FEATURES)[labels] + torch.randn(count, FEATURES)
    return torch.utils.data.TensorDataset(points, labels)
