"""Trains under a strategy, and on one device with the same global batches, and reports both."""

import importlib
import sys
import warnings

import numpy as np
from common import make_strategy, report, split_cpu

import stoker
import stoker.tensorflow

train_path, valid_path, name, *variants = sys.argv[1:]
if name != "workers":
    split_cpu()
strategy = make_strategy(name)
FEATURES = (stoker.Stack(["a", "b"]), stoker.Column("y", dtype="float32"), stoker.RowMask())
TRAIN = {"shuffle": True, "pad_last": True}
EPOCHS = 2
warnings.filterwarnings("error", "Keras has turned XLA off")


def make_model(keras, jit_compile):
    start = keras.initializers.Constant(0.1)
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, kernel_initializer=start)])
    optimizer = keras.optimizers.SGD(0.05, momentum=0.5)
    model.compile(optimizer, "mse", weighted_metrics=["mae"], jit_compile=jit_compile)
    return model


def global_batches(path, epoch, **options):
    ranks = strategy.num_replicas_in_sync
    loaders = [
        stoker.Loader(path, 16, FEATURES, rank=r, world_size=ranks, **options) for r in range(ranks)
    ]
    for loader in loaders:
        loader.set_epoch(epoch)
    return [
        tuple(map(np.concatenate, zip(*step, strict=True))) for step in zip(*loaders, strict=True)
    ]


def on_one_device(keras):
    model = make_model(keras, False)
    for epoch in range(EPOCHS):
        for batch in global_batches(train_path, epoch, **TRAIN):
            model.train_on_batch(*batch)
    x, y, _ = stoker.Loader(valid_path, 10**6, FEATURES).peek()
    return {"weights": model.get_weights(), "mae": np.abs(model(x).numpy()[:, 0] - y).mean()}


def has_xla(model, loader):
    graph = model.train_function._step.get_concrete_function(loader.peek()).graph
    return "_XlaMustCompile" in str(graph.as_graph_def())


def distributed(keras, jit_compile):
    with strategy.scope():
        model = make_model(keras, jit_compile)
    # These find the strategy through the model, unless their length is asked for first.
    is_keras_2 = keras.__name__ == "tf_keras"
    given = strategy if is_keras_2 and name != "none" else None
    train = stoker.tensorflow.Loader(train_path, 16, FEATURES, strategy=given, **TRAIN)
    valid = stoker.tensorflow.Loader(valid_path, 16, FEATURES, strategy=given, pad_last=True)
    steps = {"steps_per_epoch": len(train), "validation_steps": len(valid)} if is_keras_2 else {}
    options = {"validation_data": valid, "epochs": EPOCHS, "verbose": 0, "shuffle": False} | steps
    refusal = None
    try:
        history = model.fit(train, **options).history
    except (stoker.Error, UserWarning) as error:
        refusal = str(error)
        history = stoker.tensorflow.prepare(model).fit(train, **options).history
    predictions = model.predict(valid, steps=steps.get("validation_steps"), verbose=0)
    x = stoker.Loader(valid_path, 10**6, FEATURES).peek()[0]
    kernel, bias = model.get_weights()
    return {
        "is_in_order": np.allclose(predictions[: len(x)], x @ kernel + bias, atol=1e-5),
        "weights": model.get_weights(),
        "mae": history["val_mae"][-1],
        "refusal": refusal,
        "has_xla": refusal and has_xla(model, valid),
        "predictions": len(predictions),
    }


results = {}
for variant in variants:
    keras = importlib.import_module(variant.removesuffix("+xla"))
    results[variant] = distributed(keras, variant.endswith("+xla")), on_one_device(keras)
report(results)
