"""Random chains of the operations that choose rows, each beside a model of it in NumPy.

The rows of all sources are numbered together, and a model speaks of them by those numbers.
"""

import operator
import pickle
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import stoker
from helpers import assert_column, join, to_numpy
from records import write_records
from sources import tile, write_files, write_tar

# A tar shard's integers have names that end in `cls`, and an image tree's is `label`.
ID = "id.cls"
_RECORD = (ID, "cls", "label", "txt", "items", "image")
_TABLE = (*_RECORD, "score", "weight")
SOURCES = {
    "parquet": (3000, _TABLE),
    "large parquet": (80_000, tuple(name for name in _TABLE if name != "image")),
    "memory": (1500, _TABLE),
    "tfrecord": (500, _RECORD),
    "gzipped tfrecord": (400, _RECORD),
    "tar": (200, (ID, "cls", "txt")),
    "gzipped tar": (150, (ID, "cls", "txt")),
    "tree": (250, ("label", "image")),
}
_STARTS = np.cumsum([0, *(rows for rows, _ in SOURCES.values())])
ROW_INDEX = np.concatenate([np.arange(rows) for rows, _ in SOURCES.values()])
TOTAL = len(ROW_INDEX)
#: In each source they are sorted, and of very different sizes.
LABELS = np.concatenate([5 * np.arange(rows) ** 2 // rows**2 for rows, _ in SOURCES.values()])


def _draw_table():
    random, ids = np.random.default_rng(0), np.arange(TOTAL)
    offsets = np.append(0, random.integers(0, 5, TOTAL).cumsum())
    picture = tile(0)
    columns = {
        ID: ids,
        "cls": LABELS,
        "label": LABELS,
        "txt": [b"%d" % key * (1 + key % 4) for key in random.integers(0, 90, TOTAL).tolist()],
        "items": pa.ListArray.from_arrays(offsets, random.integers(0, 1000, offsets[-1])),
        "image": [picture + b"%d" % row for row in range(TOTAL)],
        "score": pa.array(random.random(TOTAL), mask=random.random(TOTAL) < 0.2),
        "weight": random.integers(1, 40, TOTAL) / 8,
    }
    return pa.table(columns)


def _write(kind, table, folder):
    """Three files of uneven sizes."""
    cuts = [0, len(table) // 7, len(table) // 2, len(table)]
    parts = [table[cuts[i] : cuts[i + 1]] for i in range(3)]
    if kind == "memory":
        return pa.concat_tables(parts)
    folder.mkdir()
    if kind == "tree":
        rows = enumerate(table.to_pylist())
        return write_files(folder, {f"{row['label']}/{i:04}.png": row["image"] for i, row in rows})
    for i, part in enumerate(parts):
        if kind.endswith("parquet"):
            pq.write_table(
                part,
                folder / f"{i}.parquet",
                row_group_size=len(table) // 5,
                max_rows_per_page=len(table) // 60,
                write_page_index=i != 1,
                use_dictionary=i != 0,
                data_page_version=f"{1 + i % 2}.0",
                compression=("none", "zstd", "snappy")[i],
            )
        elif kind.endswith("tfrecord"):
            records = [
                row | {"items": np.array(row["items"], np.int64)} for row in part.to_pylist()
            ]
            write_records(folder / f"{i}.tfrecord", records, "gzip" if "gzip" in kind else None)
        else:
            members = [
                (f"{row[ID]}.{name}", value if name == "txt" else b"%d" % value)
                for row in part.to_pylist()
                for name, value in row.items()
            ]
            write_tar(folder / f"{i}.tar", members, "w:gz" if "gzip" in kind else "w")
    return folder


@dataclass(frozen=True)
class Chain:
    """A dataset, and what its epochs must hold."""

    dataset: stoker.Dataset
    #: Every source's rows.
    table: pa.Table
    #: Those that all its sources have.
    columns: tuple
    #: The fewest and the most copies of each row in an epoch.
    fewest: np.ndarray
    most: np.ndarray
    #: Their expected number, or `None` where the rules leave some rounding open.
    mean: np.ndarray | None
    #: The rows in order, if all epochs have the same.
    rows: np.ndarray | None = None

    def fixed(self, dataset, rows):
        assert len(dataset) == len(rows)
        counts = count(rows)
        return Chain(dataset, self.table, self.columns, counts, counts, counts, rows)

    @property
    def label(self):
        return "cls" if "cls" in self.columns else "label"

    def loader(self, batch_size=4096, columns=(), **options):
        names = {ID if ID in self.columns else "image", *columns}
        features = {name: name for name in sorted(names)}
        features |= {"index": stoker.RowIndex(), "mask": stoker.RowMask()}
        return stoker.Loader(self.dataset, batch_size, features, fill=0, **options)

    def identify(self, batches):
        """The rows of some batches, without padding, once all their values have been checked."""
        if not (batches := [to_numpy(batch) for batch in batches]):
            return np.zeros(0, np.int64)
        values = join(batches)
        index, is_real = values.pop("index"), values.pop("mask") > 0
        if ID in values:
            rows = values[ID]
        else:
            data, offsets = values["image"]
            skipped = len(tile(0))
            spans = zip(offsets[:-1] + skipped, offsets[1:], strict=True)
            rows = np.array([int(data[begin:end].tobytes()) for begin, end in spans])
        for name, actual in values.items():
            assert_column(actual, self.table[name].take(rows))
        np.testing.assert_array_equal(index, np.where(is_real, ROW_INDEX[rows], -1))
        return rows[is_real]

    def read(self, epoch=0, **options):
        with self.loader(**options) as loader:
            loader.set_epoch(epoch)
            return self.identify(loader)

    def check(self, rows):
        assert len(rows) == len(self.dataset)
        counts = count(rows)
        wrong = np.flatnonzero((counts < self.fewest) | (counts > self.most))[:5]
        assert not len(wrong), (wrong, counts[wrong], self.fewest[wrong], self.most[wrong])


def count(rows):
    return np.bincount(rows, minlength=TOTAL)


def open_sources(folder):
    table, chains = _draw_table(), {}
    for start, (kind, (size, columns)) in zip(_STARTS, SOURCES.items(), strict=False):
        dataset = stoker.Dataset(_write(kind, table.select(columns)[start:][:size], folder / kind))
        rows = np.arange(start, start + size)
        chains[kind] = Chain(dataset, table, columns, *[count(rows)] * 3, rows)
    return chains


def pick(random, choices):
    return choices[random.integers(len(choices))]


def draw_condition(chain, random, depth=2):
    """For Stoker and for pyarrow."""
    if depth and random.random() < 0.5:
        left, right = (draw_condition(chain, random, depth - 1) for _ in range(2))
        combine = pick(random, [operator.and_, operator.or_, lambda a, b: ~a | b])
        return combine(left[0], right[0]), combine(left[1], right[1])
    name = pick(random, [name for name in chain.columns if name != "image"])
    ours, theirs, values = stoker.col(name), pc.field(name), chain.table[name]
    rows = np.flatnonzero(chain.most) if chain.most.any() else [0]
    if name == "items":
        ours, theirs = ours.len(), pc.list_value_length(theirs)
        values = pc.list_value_length(values)
    low, high = sorted(value or 0 for value in values.take(random.choice(rows, 2)).to_pylist())
    match random.integers(3):
        case 0 if name == "score":
            return ours.is_null(), theirs.is_null()
        case 0:
            return ours.isin([low, high]), theirs.isin([low, high])
        case 1 if name != "txt":
            return ours.between(low, high), (theirs >= low) & (theirs <= high)
    orders = [] if name == "txt" else [operator.lt, operator.le, operator.gt, operator.ge]
    compare = pick(random, [operator.ne, *orders])
    return compare(ours, low), compare(theirs, low)


def narrowed(chain, dataset, kept):
    """What is left of a resampled or mixed dataset."""
    most = np.where(kept & (chain.most > 0), np.inf, 0)
    return Chain(dataset, chain.table, chain.columns, np.zeros(TOTAL), most, None)


def apply_filter(chain, random, device):
    ours, theirs = draw_condition(chain, random)
    print("filter", theirs)
    dataset = chain.dataset.filter(ours, device=device)
    kept = count(chain.table.drop(["image"]).filter(theirs)[ID].to_numpy()) > 0
    if chain.rows is None:
        return narrowed(chain, dataset, kept)
    return chain.fixed(dataset, chain.rows[kept[chain.rows]])


def apply_index(chain, random, device):
    size = len(chain.dataset)
    start, stop = sorted(random.integers(0, size + 1, 2).tolist())
    wanted = min(size, 5000)
    indices = {
        "slice": slice(start // 3, stop + size // 3),
        "steps": slice(None, None, pick(random, [2, 7, -1, -3])),
        "mask": random.random(size) < pick(random, [0.02, 0.5, 0.98]),
        "runs": np.arange(size) // (size // 9 + 1) % 2 == 0,
        "sorted indices": np.sort(random.integers(0, max(size, 1), wanted)),
        "any indices": random.integers(-size, max(size, 1), wanted),
    }
    print(name := pick(random, list(indices)))
    rows = chain.read() if chain.rows is None else chain.rows
    return chain.fixed(chain.dataset[indices[name]], rows[indices[name]])


def is_subsequence(part, whole):
    rest = iter(whole.tolist())
    return all(row in rest for row in part.tolist())


def apply_split(chain, random, device):
    fraction, seed = pick(random, [0.1, 0.5, 0.83]), int(random.integers(100))
    key = "txt" if "txt" in chain.columns else chain.label
    options = pick(random, [{}, {"contiguous": True}, {"stratify": chain.label}, {"by": key}])
    print("split", fraction, seed, options)
    datasets = chain.dataset.split(fraction, seed, device=device, **options)
    sides = [replace(chain, dataset=dataset).read() for dataset in datasets]
    if "by" in options:
        first, second = (set(chain.table[key].take(side).unique().to_pylist()) for side in sides)
        assert not first & second
    side = random.integers(2)
    if chain.rows is None:
        return narrowed(chain, datasets[side], count(sides[1 - side]) == 0)
    np.testing.assert_array_equal(count(sides[0]) + count(sides[1]), chain.most)
    assert all(is_subsequence(rows, chain.rows) for rows in sides)
    if "by" not in options:
        assert abs(len(sides[0]) - fraction * len(chain.rows)) <= 0.5
    if "stratify" in options:
        first, both = (np.bincount(LABELS[rows], minlength=5) for rows in (sides[0], chain.rows))
        assert (abs(first - fraction * both) < 1).all()
    return chain.fixed(datasets[side], sides[side])


def apply_resample(chain, random, device):
    if chain.mean is None or len(chain.dataset) < 20:
        return chain
    size, weights = len(chain.dataset), chain.mean.astype(float)
    rows = pick(random, [None, size // 3, min(size * 2, 20_000) + 1])
    sizes = np.bincount(LABELS, weights)
    # Each group of rows has the same number of copies in every epoch.
    groups, totals = np.zeros(TOTAL, int), np.array([rows or size])
    match random.integers(4):
        case 0:
            listed = random.permutation(np.flatnonzero(sizes))[:2].tolist()
            rates = dict(
                zip(listed, [pick(random, [0.25, 2.5]), pick(random, [0, 1.3])], strict=False)
            )
            options = {"by": chain.label, "rates": rates}
            groups = np.where(np.isin(LABELS, listed), LABELS, 5)
            totals = np.bincount(groups, weights, 6) * [rates.get(label, 1) for label in range(6)]
        case 1:
            options = {"by": chain.label, "rates": "balanced", "rows": rows}
            groups, totals = LABELS, (sizes > 0) * (rows or size) / np.count_nonzero(sizes)
        case 2 if "weight" in chain.columns:
            options = {"weights": "weight", "rows": rows}
            weights *= chain.table["weight"].to_numpy()
        case _ if chain.rows is not None:
            given = random.random(size) ** 3 * (np.arange(size) % 5 > 0)
            options = {"weights": given, "rows": rows}
            weights = np.bincount(chain.rows, given, TOTAL)
        case _:
            options = {"rows": rows or size}
    print(
        "resample",
        {key: np.size(v) if isinstance(v, np.ndarray) else v for key, v in options.items()},
    )
    dataset = chain.dataset.resample(device=device, **options)
    drawn = np.bincount(groups[replace(chain, dataset=dataset).read()], minlength=len(totals))
    assert (abs(drawn - totals) < 1).all()
    assert "rows" not in options or len(dataset) == (options["rows"] or size)
    mean = weights * (drawn / np.maximum(np.bincount(groups, weights, len(totals)), 1e-300))[groups]
    bounds = np.floor(mean - 1e-9 * (mean % 1 > 0)), np.ceil(mean + 1e-9 * (mean % 1 > 0))
    return Chain(dataset, chain.table, chain.columns, *bounds, mean)


def apply_pickle(chain, random, device):
    print("pickle")
    return replace(chain, dataset=pickle.loads(pickle.dumps(chain.dataset)))


def _joined(dataset, parts, fewest, most, mean):
    """The last three give, for each part, how many of its own epochs an epoch has."""
    columns = tuple(name for name in _TABLE if all(name in part.columns for part in parts))
    means = [part.mean for part in parts]
    return Chain(
        dataset,
        parts[0].table,
        columns,
        np.dot(fewest, [part.fewest for part in parts]),
        sum(part.most * epochs for part, epochs in zip(parts, most, strict=True) if epochs),
        None if any(each is None for each in means) else np.dot(mean, means),
    )


def concat(parts):
    print("concat", len(parts))
    dataset = stoker.concat([part.dataset for part in parts])
    assert len(dataset) == sum(len(part.dataset) for part in parts)
    chain = _joined(dataset, parts, *[np.ones(len(parts))] * 3)
    if any(part.rows is None for part in parts):
        return chain
    return chain.fixed(dataset, np.concatenate([part.rows for part in parts]))


def mix(parts, weights, rows=None):
    """The parts must have no row in common."""
    print("mix", weights, rows)
    dataset = stoker.mix([part.dataset for part in parts], weights, rows)
    sizes = np.array([len(part.dataset) for part in parts])
    assert len(dataset) == (rows or sizes.sum())
    drawn = _joined(dataset, parts, *[np.ones(len(parts))] * 3).read()
    quotas = np.array([np.count_nonzero(part.most[drawn]) for part in parts])
    assert (abs(quotas - np.divide(weights, sum(weights)) * len(dataset)) < 1).all()
    epochs, is_ragged = quotas / sizes, quotas % sizes > 0
    fewest, most = np.maximum(np.floor(epochs) - is_ragged, 0), np.ceil(epochs) + is_ragged
    return _joined(dataset, parts, fewest, most, epochs)


_OPERATIONS = [apply_filter, apply_index, apply_split, apply_resample, apply_pickle]


def draw_chain(sources, kind, random, device="cpu"):
    """It begins with the source of that kind, and may join others. What it does is printed."""
    unused = [other for other in random.permutation(list(sources)) if other != kind]

    def grow(chain, steps):
        for _ in range(steps):
            chain = pick(random, _OPERATIONS)(chain, random, device)
        return chain

    def join_others(chain):
        parts = [chain]
        for other in list(unused):
            shared = set(sources[other].columns).intersection(*(part.columns for part in parts))
            if len(parts) < wanted and len(shared) >= 2:
                unused.remove(other)
                print("with", other)
                parts.append(grow(sources[other], random.integers(3)))
        parts = [parts[i] for i in random.permutation(len(parts))]
        if random.random() < 0.4 or not all(len(part.dataset) for part in parts):
            return concat(parts)
        rows = pick(random, [None, int(random.integers(50, 6000))])
        return mix(parts, random.integers(1, 9, len(parts)).tolist(), rows)

    print("from", kind)
    chain = grow(sources[kind], random.integers(1, 4))
    for _ in range(pick(random, [0, 0, 1, 1, 2])):
        wanted = random.integers(2, 4)
        chain = grow(join_others(chain), random.integers(3))
    return chain
