"""A float64 in a dataset's sample is followed through its loader to the move."""

from textwrap import indent

import pytest

DATA = """\
import numpy as np
import torch

class Points(torch.utils.data.Dataset):
    def __init__(self):
        self.points = np.random.rand(8, 3)

    def __getitem__(self, at):
        return {}
"""
TRAIN = """\
from torch.utils.data import DataLoader, Subset, random_split
from tqdm import tqdm
import torch
from data import Points

def epoch(loader, device):
{}

def main(device):
    epoch({}, device)
"""
PAIR, TABLE = "self.points[at], at", "{'x': self.points[at], 'at': at}"
LOADER = "DataLoader(Points(), batch_size=2)"


def found(project, sample, loop, loader=LOADER):
    project.write({"data.py": DATA.format(sample), "train.py": TRAIN.format(indent(loop, "    "), loader)})
    return project.found(target=["mps"], select=["ACC305"])


@pytest.mark.parametrize(
    ("sample", "loop"),
    [
        ("self.points[at]", "for x in loader: x.to(device)"),
        ("torch.ones(2), float(at)", "for x, y in loader: y.to(device).float()"),
        (PAIR, "for step, (x, y) in enumerate(tqdm(loader)): x.to(device, non_blocking=True)"),
        (PAIR, "for batch in loader:\n    x, y = batch\n    x.to(device)"),
        (PAIR, "for batch in loader: batch[0].to(device)"),
        (PAIR, "for batch in loader: x, y = (each.to(device) for each in batch)"),
        (TABLE, "for batch in loader: batch['x'] = batch['x'].to(device)"),
        (TABLE, "for batch in loader: batch = {key: each.to(device) for key, each in batch.items()}"),
    ],
)
def test_it_is_reported_at_the_sample(project, sample, loop):
    assert found(project, sample, loop) == [("data.py", 9, "ACC305")]


@pytest.mark.parametrize(
    ("sample", "loop"),
    [
        ("self.points[at].astype(np.float32), at", "for x, y in loader: x.to(device)"),
        (PAIR, "for x, y in loader: y.to(device), x.float().to(device), x.to(device, torch.float), x.to('cpu')"),
        (PAIR, "for x, y in loader:\n    x = x.float()\n    x.to(device)"),
        (PAIR, "for x, y in loader: x.to(device, dtype=torch.float32), x.to(torch.float32)"),
        (PAIR, "for x, y in loader:\n    if device.type == 'cuda': x.to(device)"),
        (PAIR, "for x, y in loader:\n    if x.dtype == torch.float64: x = x.float()\n    x.to(device)"),
        (TABLE, "for batch in loader: batch['at'].to(device)"),
        (TABLE, "for batch in loader:\n    batch['x'] = batch['x'].float()\n    batch['x'].to(device)"),
        (TABLE, "for batch in loader: [each.to(device) for key, each in batch.items() if key != 'x']"),
    ],
)
def test_what_is_narrowed_or_stays_on_the_host_is_not(project, sample, loop):
    assert found(project, sample, loop) == []


@pytest.mark.parametrize(
    ("loader", "count"),
    [("DataLoader(dataset=Subset(Points(), [0]))", 1), ("DataLoader(Points(), collate_fn=print)", 0), ("[]", 0)],
)
def test_only_torch_s_own_collation_is_known(project, loader, count):
    assert len(found(project, PAIR, "for x, y in loader: x.to(device)", loader)) == count


def test_tensors_that_are_split_and_ported(project):
    code = """
        import numpy as np
        import torch
        from torch.utils.data import DataLoader, TensorDataset, random_split

        rows = torch.from_numpy(np.loadtxt("rows.txt"))
        data = TensorDataset(rows, rows.float())  # ACC305
        train, test = random_split(data, [0.5, 0.5])
        for x, y in DataLoader(train):
            print(x.cuda(), y.cuda())
        """
    project.check(code, port=True, select=["ACC305"])


def test_a_bar_that_is_opened_with_with(project):
    loop = "import tqdm\nwith tqdm.tqdm(loader) as bar:\n    for n, (x, y) in enumerate(bar, 1): x.to(device)"
    assert len(found(project, PAIR, loop)) == 1
