"""The layers for NVTabular and Merlin under Keras."""

import os
import runpy

import numpy as np
import pytest

from stoker.compat import merlin, nvtabular

tf = pytest.importorskip("tensorflow")
keras = pytest.importorskip("keras")
tf_keras = pytest.importorskip("tf_keras")

pytestmark = pytest.mark.filterwarnings("ignore:`shuffle=True`", "error:Your input ran out")
COLUMNS = {"cat_names": ["user"], "cont_names": ["x"]}


@pytest.fixture
def clicks(write):
    def write_rows(rows):
        random = np.random.default_rng(rows)
        user, x = random.integers(0, 10, rows, np.int32), random.standard_normal(rows, np.float32)
        return str(write({"user": user, "x": x, "y": (user > 4).astype("f4")}, f"{rows}.parquet"))

    return write_rows


def make_model(library):
    inputs = {
        "user": library.Input((), name="user", dtype="int32"),
        "x": library.Input((), name="x"),
    }
    layers = library.layers
    parts = [layers.Embedding(10, 4)(inputs["user"]), layers.Reshape((1,))(inputs["x"])]
    model = library.Model(inputs, layers.Dense(1, "sigmoid")(layers.Concatenate()(parts)))
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"])
    return model


def test_the_validater_reports_what_evaluate_does(clicks):
    train = nvtabular.KerasSequenceLoader(clicks(500), 16, ["y"], **COLUMNS)
    valid = nvtabular.KerasSequenceLoader(clicks(75), 16, ["y"], shuffle=False, **COLUMNS)
    model = make_model(keras)
    test_step, traces = model.test_step, []
    model.test_step = lambda batch: traces.append(tf.executing_eagerly()) or test_step(batch)
    callbacks = [nvtabular.KerasSequenceValidater(valid)]
    history = model.fit(train, steps_per_epoch=20, epochs=3, callbacks=callbacks, verbose=0).history

    assert model.optimizer.iterations == 60  # An epoch of the loader's is 32.
    assert valid.stats().rows == 3 * 75
    assert traces in ([False], [False, False])  # Compiled, and not again for each epoch.
    expected = model.evaluate(valid, verbose=0, return_dict=True)
    assert {name: history[f"val_{name}"][-1] for name in expected} == pytest.approx(expected)
    ((inputs, labels),) = nvtabular.KerasSequenceLoader(clicks(75), 75, ["y"], **COLUMNS)
    hits = (model(inputs).numpy()[:, 0] > 0.5) == labels.numpy()
    assert history["val_accuracy"][-1] == pytest.approx(hits.mean())


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_fit_and_predict(clicks, library):
    model = make_model(library)
    train = nvtabular.KerasSequenceLoader(clicks(40), 16, ["y"], **COLUMNS).epochs(2)
    unlabelled = nvtabular.KerasSequenceLoader(clicks(40), 16, shuffle=False, **COLUMNS)
    model.fit(train, epochs=2, verbose=0)
    assert (int(model.optimizer.iterations), train.stats().rows) == (12, 160)
    predictions = model.predict(unlabelled, verbose=0)
    expected = np.concatenate([model(inputs) for inputs, _ in unlabelled])
    np.testing.assert_allclose(predictions, expected, rtol=1e-5)


@pytest.mark.parametrize("library", [keras, tf_keras], ids=["keras", "tf_keras"])
def test_class_weights_apply_to_one_fit(clicks, library):
    model = make_model(library)
    model.compile(library.optimizers.SGD(0.0), "binary_crossentropy")
    train = nvtabular.KerasSequenceLoader(clicks(32), 16, ["y"], **COLUMNS)
    losses = [
        model.fit(train, steps_per_epoch=4, class_weight=weights, verbose=0).history["loss"][0]
        for weights in ({0: 3.0, 1: 3.0}, None)
    ]
    assert losses[0] == pytest.approx(3 * losses[1], rel=1e-4)
    assert (int(model.optimizer.iterations), train.num_rows_processed) == (8, 32)


@pytest.mark.parametrize("chosen", [None, "false"])
def test_the_import_keeps_tensorflow_from_taking_the_whole_gpu(monkeypatch, chosen):
    name = "TF_FORCE_GPU_ALLOW_GROWTH"
    monkeypatch.setenv(name, "false")
    if chosen is None:
        monkeypatch.delenv(name)
    runpy.run_path(merlin.tensorflow.__file__)
    assert os.environ[name] == (chosen or "true")


def test_types_are_the_files(write):
    path = write({"a": np.int32([1, 2, 3]), "l": [[1], [], [2, 3]]})
    inputs, labels = next(merlin.dataloader.tensorflow.Loader(merlin.Dataset(path), 2))
    assert (inputs["a"].dtype, labels) == (tf.int32, None)
    assert inputs["l__offsets"].numpy().tolist() == [0, 1, 1]


def test_feature_columns_name_the_columns(clicks):
    columns = tf.feature_column
    user = columns.embedding_column(columns.categorical_column_with_identity("user", 10), 4)
    x = columns.bucketized_column(columns.numeric_column("x"), [0.0])
    loader = nvtabular.KerasSequenceLoader([clicks(5)], 2, ["y"], [user, x])
    assert (loader.cat_names, loader.cont_names) == (["user"], ["x"])
