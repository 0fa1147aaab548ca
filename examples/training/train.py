"""Train with mixed precision, save a checkpoint, and test what was saved."""

import argparse
import time

import torch
from model import Classifier, clusters
from torch.cuda.amp import GradScaler, autocast
from torch.utils.data import DataLoader


def train(model, loader, epochs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    scaler = GradScaler()
    for epoch in range(epochs):
        start = time.perf_counter()
        for points, labels in loader:
            points, labels = points.cuda(non_blocking=True), labels.cuda(non_blocking=True)
            optimizer.zero_grad()
            with autocast():
                loss = torch.nn.functional.cross_entropy(model(points), labels)
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        torch.cuda.synchronize()
        print(f"epoch {epoch}: loss {loss.item():.3f} in {time.perf_counter() - start:.2f} s")


@torch.no_grad()
def accuracy(checkpoint):
    model = Classifier().cuda().eval()
    model.load_state_dict(torch.load(checkpoint))
    points, labels = clusters(256).tensors
    return (model(points.cuda()).argmax(1).cpu() == labels).float().mean().item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--checkpoint", default="classifier.pt")
    args = parser.parse_args()

    assert torch.cuda.is_available(), "training needs a GPU"
    torch.manual_seed(args.seed)
    torch.cuda.manual_seed_all(args.seed)

    model = Classifier().cuda()
    train(model, DataLoader(clusters(512), batch_size=64, shuffle=True, pin_memory=True), args.epochs)
    torch.save(model.state_dict(), args.checkpoint)
    print(f"accuracy {accuracy(args.checkpoint):.2f}")


if __name__ == "__main__":
    main()
