"""Times `KerasSequenceValidater` inside a `fit` beside `evaluate`, turn by turn, on Criteo."""

import argparse
import statistics
import time
from typing import Any

import keras

from stoker.compat.nvtabular.loader.tensorflow import KerasSequenceLoader, KerasSequenceValidater

CATS, CONTS = [f"C{i}" for i in range(1, 27)], [f"I{i}" for i in range(1, 14)]


def make_model() -> Any:
    layers = keras.layers
    inputs = {name: keras.Input((), name=name, dtype="int32") for name in CATS}
    inputs |= {name: keras.Input((), name=name) for name in CONTS}
    ids = keras.ops.mod(keras.ops.stack([inputs[name] for name in CATS], 1), 10_000)
    dense = keras.ops.tanh(keras.ops.stack([inputs[name] for name in CONTS], 1))
    hidden = layers.Concatenate()([layers.Flatten()(layers.Embedding(10_000, 4)(ids)), dense])
    model = keras.Model(inputs, layers.Dense(1, "sigmoid")(layers.Dense(32, "relu")(hidden)))
    model.compile("adam", "binary_crossentropy", metrics=["auc"])
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a folder that benchmarks/criteo.py wrote")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    columns: Any = {"cat_names": CATS, "cont_names": CONTS, "fill": 0}
    train = KerasSequenceLoader(options.data, 8192, ["label"], **columns)
    valid = KerasSequenceLoader(options.data, 8192, ["label"], shuffle=False, **columns)
    if valid.explain().keeps_rows:
        raise SystemExit("these rows fit in the budget, so they would be decoded only once")
    model = make_model()
    marks: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: marks.append(time.perf_counter())
    )
    callbacks = [clock, KerasSequenceValidater(valid), clock]

    seconds: dict[str, list[float]] = {"KerasSequenceValidater": [], "evaluate": []}
    gap = 0.0
    for _ in range(options.rounds + 1):  # The first compiles the steps.
        run = model.fit(train, steps_per_epoch=20, callbacks=callbacks, shuffle=False, verbose=0)
        seconds["KerasSequenceValidater"].append(marks[-1] - marks[-2])
        start = time.perf_counter()
        metrics = model.evaluate(valid, verbose=0, return_dict=True)
        seconds["evaluate"].append(time.perf_counter() - start)
        gap = max(gap, *(abs(run.history[f"val_{n}"][-1] - metrics[n]) for n in metrics))
    for name, (_, *times) in seconds.items():
        print(f"{name:<24} {statistics.median(times):.2f} s ({min(times):.2f} to {max(times):.2f})")
    print(f"{len(valid.dataset.rows):,} rows; the metrics differ by at most {gap:.1g}")


if __name__ == "__main__":
    main()
