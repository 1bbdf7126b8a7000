"""Counts the bytes that cross to and from the mock GPUs in a step, however they are fed."""

import ctypes
import dataclasses
import sys
from argparse import Namespace

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from common import make_strategy, report
from dali_keras import make_input

import stoker.tensorflow
from stoker import _core
from stoker.tensorflow import _devices

plugin_path, table, images, *strategies = sys.argv[1:]
plugin = ctypes.CDLL(plugin_path)
plugin.bytes_crossed.restype = ctypes.c_uint64
STEPS = 4

# The mock's memory is the host's, so Stoker's CPU back end makes what is handed over as a GPU's.
locate = _devices.locate
_devices.locate = lambda name: dataclasses.replace(
    locate(name), kind=_core.DeviceKind.cpu, ordinal=0
)


def address(tensor):
    if not tf.inside_function():
        return tf.function(address)(tensor)
    graph = tf.compat.v1.get_default_graph()
    return graph.create_op(
        "AddressOnGpu",
        [tensor],
        attrs={"T": tf.compat.v1.AttrValue(type=tensor.dtype.as_datatype_enum)},
    ).outputs[0]


def touch(batch):
    """Only a GPU has this operation, so a batch that is elsewhere has to cross."""
    return [address(tensor) for tensor in tf.nest.flatten(batch)]


def crossing(action):
    action()
    before = plugin.bytes_crossed()
    action()
    return (plugin.bytes_crossed() - before) // STEPS


def probe_model(library):
    class Probe(library.Model):
        metrics = ()  # The mock cannot add them up.

        def call(self, inputs):
            return inputs

        def train_step(self, batch):
            touch(batch)
            return {}

        test_step = train_step

    model = Probe()
    model.built = True
    model.compile(None if library is keras else "sgd", jit_compile=False)
    return stoker.tensorflow.prepare(model)


def measure(strategy):
    step = tf.function(lambda batch: strategy.run(touch, (batch,)))

    def loop(batches):
        for batch, _ in zip(batches, range(STEPS), strict=False):
            step(batch)

    with strategy.scope():
        rows = stoker.tensorflow.Loader(table, 8192, ("x", "small"), drop_last=True)
        pictures = stoker.tensorflow.Loader(images, 4, (stoker.Image("image", size=128), "label"))
        models = probe_model(keras), probe_model(tf_keras)
    dali = make_input(strategy, Namespace(files=[images], size=(8, 8), classes=512, batch_size=16))
    control = tf.data.Dataset.from_tensors(np.zeros(8192 * strategy.num_replicas_in_sync)).repeat()
    options = {"steps_per_epoch": STEPS, "validation_steps": STEPS, "verbose": 0, "shuffle": False}
    return {
        "devices": [b[0].device[-5:] for b in strategy.experimental_local_results(rows.peek())],
        "tf.data": crossing(lambda: loop(strategy.experimental_distribute_dataset(control))),
        "table": crossing(lambda: loop(rows)),
        "images": crossing(lambda: loop(pictures)),
        "dali": crossing(lambda: loop(dali)),
        "dali, keras": crossing(lambda: models[0].fit(dali, **options)),
        "keras": crossing(lambda: models[0].fit(rows, validation_data=pictures, **options)),
        "tf_keras": crossing(lambda: models[1].fit(rows, validation_data=pictures, **options)),
    }


report({name: measure(make_strategy(name, "GPU")) for name in strategies})
