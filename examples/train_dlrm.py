"""Train a DLRM on Parquet files of Criteo's shape, in bfloat16.

They have a `label`, numbers `I1` to `I13`, and integer ids `C1` to `C26`.
"""

import argparse
import itertools
from collections.abc import Callable

import pyarrow.parquet as pq
import torch

import stoker
import stoker.torch

DENSE = [f"I{i}" for i in range(1, 14)]
SPARSE = [f"C{i}" for i in range(1, 27)]
WIDTH = 128


def perceptron(*sizes: int) -> torch.nn.Sequential:
    linears = [torch.nn.Linear(*pair) for pair in itertools.pairwise(sizes)]
    return torch.nn.Sequential(*(part for each in linears for part in (each, torch.nn.ReLU())))


class DLRM(torch.nn.Module):
    starts: torch.Tensor
    pairs: torch.Tensor

    def __init__(self, table_rows: list[int]) -> None:
        super().__init__()
        vectors = len(table_rows) + 1
        first, second = torch.tril_indices(vectors, vectors, -1)
        self.register_buffer("pairs", first * vectors + second)
        self.register_buffer("starts", torch.tensor([0, *table_rows[:-1]]).cumsum(0))
        self.tables = torch.nn.Embedding(sum(table_rows), WIDTH, sparse=True)
        torch.nn.init.normal_(self.tables.weight, std=0.02)
        self.bottom = perceptron(len(DENSE), 512, 256, WIDTH)
        self.top = perceptron(WIDTH + len(self.pairs), 1024, 1024, 512, 256)
        self.head = torch.nn.Linear(256, 1)

    def forward(self, dense: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
        bottom = self.bottom(dense)
        vectors = torch.cat([bottom[:, None], self.tables(ids + self.starts)], 1)
        products = (vectors @ vectors.mT).flatten(1).index_select(1, self.pairs)
        logits: torch.Tensor = self.head(self.top(torch.cat([bottom, products], 1)))
        return logits.squeeze(1)


def count_table_rows(dataset: stoker.Dataset, cap: int) -> list[int]:
    """From the first row group's greatest ids. Any beyond a table's rows wrap around."""
    group = pq.read_metadata(dataset.files[0]).row_group(0)
    chunks = map(group.column, range(group.num_columns))
    greatest = {chunk.path_in_schema: chunk.statistics.max for chunk in chunks}
    return [min(greatest[name] + 1, cap) for name in SPARSE]


def make_loader(
    dataset: stoker.Dataset, table_rows: list[int], batch_size: int
) -> stoker.torch.Loader:
    ids = [stoker.Column(name, buckets=rows) for name, rows in zip(SPARSE, table_rows, strict=True)]
    features = (
        stoker.Stack(DENSE, dtype="bfloat16"),
        stoker.Stack(ids),
        stoker.Column("label", dtype="float32"),
    )
    return stoker.torch.Loader(dataset, batch_size, features, shuffle=True, repeat=True)


def make_step(table_rows: list[int]) -> Callable[..., torch.Tensor]:
    """What trains on one batch, and returns its loss."""
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = DLRM(table_rows).bfloat16()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)

    def step(dense: torch.Tensor, ids: torch.Tensor, label: torch.Tensor) -> torch.Tensor:
        logits = model(dense, ids).float()
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, label)
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", help="a file, folder or glob")
    parser.add_argument("--batch-size", type=int, default=65_536)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--cap", type=int, default=1_000_000, help="the most rows in a table")
    options = parser.parse_args()

    dataset = stoker.Dataset(options.files)
    table_rows = count_table_rows(dataset, options.cap)
    step = make_step(table_rows)
    with make_loader(dataset, table_rows, options.batch_size) as loader:
        for number, batch in enumerate(itertools.islice(loader, options.steps), 1):
            loss = step(*batch)
            if number in (1, options.steps) or number % 100 == 0:
                print(f"step {number}: loss {loss:.4f}")


if __name__ == "__main__":
    main()
