"""A DALI script for Keras. Its imports and the two marked lines are all that differ from DALI's.

    python examples/dali_keras.py train-*.tfrecord --size 640 384 --classes 10 --strategy mirrored

Records hold an `image` of that size, and an integer `label`.
"""

import argparse
from typing import Any

import keras
import tensorflow as tf

from stoker.compat import dali


def make_pipeline(options: argparse.Namespace, shard: int, shards: int) -> dali.Pipeline:
    pipeline = dali.pipeline.Pipeline(options.batch_size, num_threads=4, device_id=0, seed=shard)
    with pipeline:
        inputs = dali.fn.readers.tfrecord(
            path=options.files,
            index_path=[f"{path}.idx" for path in options.files],
            features={
                "image": dali.tfrecord.FixedLenFeature((), dali.tfrecord.string, ""),
                "label": dali.tfrecord.FixedLenFeature([1], dali.tfrecord.int64, -1),
            },
            random_shuffle=True,
            shard_id=shard,
            num_shards=shards,
        )
        labels = dali.fn.one_hot(inputs["label"], num_classes=options.classes)
        images = dali.fn.decoders.image(inputs["image"], device="mixed", hw_decoder_load=0.9)
        images = dali.fn.color_space_conversion(
            images,
            image_type=dali.types.DALIImageType.RGB,
            output_type=dali.types.DALIImageType.GRAY,
        )
        images = dali.fn.cast(images, dtype=dali.types.DALIDataType.FLOAT, device="gpu")
        pipeline.set_outputs(images, labels.gpu())
    return pipeline


def make_input(strategy: Any, options: argparse.Namespace) -> Any:
    def dataset_fn(context: Any) -> Any:
        shard, rows = context.input_pipeline_id, options.batch_size
        with tf.device(f"/gpu:{shard}"):
            return dali.plugin.tf.DALIDataset(
                pipeline=make_pipeline(options, shard, context.num_input_pipelines),
                batch_size=rows,
                output_shapes=((rows, *options.size, 1), (rows, options.classes)),
                output_dtypes=(tf.float32, tf.float32),
                device_id=shard,
            )

    placement = tf.distribute.InputOptions(
        experimental_place_dataset_on_device=True,
        experimental_fetch_to_device=False,
        experimental_replication_mode=tf.distribute.InputReplicationMode.PER_REPLICA,
    )
    # Changed, from strategy.distribute_datasets_from_function(dataset_fn, placement).
    return dali.plugin.tf.distribute_datasets_from_function(strategy, dataset_fn, placement)


def train(strategy: Any, options: argparse.Namespace) -> Any:
    with strategy.scope():
        layers = [
            keras.layers.Rescaling(1 / 128, -1),
            keras.layers.Conv2D(8, 3, strides=2, activation="relu"),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(options.classes, activation="softmax"),
        ]
        model = keras.Sequential([keras.Input((*options.size, 1)), *layers])
        model.compile(keras.optimizers.Adam(0.02), "categorical_crossentropy", metrics=["accuracy"])
    dali.plugin.tf.prepare(model)  # Added. Keras 3 cannot train on several workers without it.
    batches = make_input(strategy, options)
    return model.fit(batches, epochs=2, steps_per_epoch=options.steps, shuffle=False, verbose=2)


def main() -> None:
    strategies = {
        "none": tf.distribute.get_strategy,
        "one": lambda: tf.distribute.OneDeviceStrategy("/gpu:0"),
        "mirrored": tf.distribute.MirroredStrategy,
        "workers": tf.distribute.MultiWorkerMirroredStrategy,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+")
    parser.add_argument("--size", type=int, nargs=2, required=True, metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--classes", type=int, required=True)
    parser.add_argument("--batch-size", type=int, default=64)
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--strategy", choices=strategies, default="none")
    options = parser.parse_args()
    train(strategies[options.strategy](), options)


if __name__ == "__main__":
    main()
