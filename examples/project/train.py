"""A small training script that is tied to NVIDIA in the usual ways."""

import torch


def train(steps):
    model = torch.nn.Linear(8, 1).cuda()
    data = torch.randn(32, 8, device=torch.cuda.current_device())
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        loss = model(data).square().mean()
        loss.backward()
        optimizer.step()
    if data.is_cuda:
        torch.cuda.nvtx.mark("trained")  # deliberate, so not reported
    torch.cuda.empty_cache()
    return loss.item()


if __name__ == "__main__":
    print(f"loss {train(20):.3f}")
