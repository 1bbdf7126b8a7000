import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import stoker
from helpers import run_python
from interrupts import despite_interrupts

jax = pytest.importorskip("jax")
import stoker.jax  # noqa: E402


def rows_over(devices):
    mesh = jax.sharding.Mesh(np.array(devices), ("rows",))
    return jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))


@pytest.mark.real_gpu
@pytest.mark.parametrize("wide_types", [False, True])
def test_64_bit_types_follow_jax(write, device, wide_types):
    path = write({"i": [1, -2], "u": np.uint64([3, 4]), "f": [0.5, np.inf], "b": [True, False]})
    with jax.enable_x64(wide_types):
        batch, index = stoker.jax.Loader(
            path, 2, (list("iufb"), stoker.RowIndex()), device=device
        ).peek()
        assert [array.tolist() for array in batch.values()] == [
            [1, -2],
            [3, 4],
            [0.5, np.inf],
            [1, 0],
        ]
    bits = 64 if wide_types else 32
    expected = [f"int{bits}", f"uint{bits}", f"float{bits}", "bool", f"int{bits}"]
    assert [array.dtype.name for array in (*batch.values(), index)] == expected
    assert index.devices() == {jax.local_devices(backend=device)[0]}


@pytest.mark.real_gpu
@pytest.mark.parametrize("value", [2**40, 1e300])
def test_a_value_too_wide_for_32_bits_is_an_error(write, device, value):
    with pytest.raises(stoker.DataError, match=r"column 'x', row 1: .*jax_enable_x64"):
        stoker.jax.Loader(write({"x": [0, value]}), 2, device=device).peek()


@pytest.mark.real_gpu
def test_batches_stay_intact_under_queued_work(wide, device):
    @jax.jit
    def slow_first_and_last(ids, matrix):
        noise = jax.lax.fori_loop(0, 20, lambda _, m: jax.numpy.tanh(m @ m), matrix)
        return ids[(noise[0, 0] > 2).astype(int)], ids[-1]

    matrix = jax.numpy.ones((2048, 2048) if device == "cuda" else (128, 128))
    matrix = jax.device_put(matrix, jax.local_devices(backend=device)[0])
    loader = stoker.jax.Loader(wide, 100_000, "id", device=device, memory="10MiB")
    ends = [slow_first_and_last(ids, matrix) for ids in loader]
    assert np.array(ends).tolist() == [[i, i + 99_999] for i in range(0, 2_000_000, 100_000)]


def test_the_default_device_is_jaxs(numbered):
    folder = numbered(4)
    assert stoker.jax.Loader(folder, 4, "id").peek().devices() == {jax.local_devices()[0]}
    other = jax.local_devices(backend="cpu")[2]
    with jax.default_device(other):
        assert stoker.jax.Loader(folder, 4, "id").peek().devices() == {other}


@pytest.mark.real_gpu
def test_sharding(numbered, device):
    sharding = rows_over(jax.local_devices(backend=device)[:4])
    loader = stoker.jax.Loader(
        numbered(12), 8, ("id", stoker.Stack(["id", "id"])), sharding=sharding
    )
    (ids, pairs), (rest, _) = loader
    assert ids.sharding == pairs.sharding == sharding
    assert (ids.tolist(), rest.tolist()) == (list(range(8)), [8, 9, 10, 11])
    assert pairs.tolist() == [[i, i] for i in range(8)]


def test_a_last_batch_that_cannot_be_sharded_is_refused_at_once(numbered):
    sharding = rows_over(jax.local_devices(backend="cpu"))
    with pytest.raises(ValueError, match=r"last batch, of 3 rows.*drop_last"):
        stoker.jax.Loader(numbered(11), 8, sharding=sharding)


def test_several_processes_make_a_global_array(numbered, monkeypatch):
    script = """
        import sys, jax, numpy as np
        jax.config.update("jax_cpu_collectives_implementation", None)  # It would leave loopback.
        jax.distributed.initialize(
            sys.argv[2], 2, int(sys.argv[3]), cluster_detection_method="deactivate",
            coordinator_bind_address=sys.argv[2],
        )
        import stoker.jax
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("rows",))
        sharding = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
        ids = stoker.jax.Loader(sys.argv[1], 4, "id", sharding=sharding).peek()
        print(ids.shape, [(s.index[0].start, s.data.tolist()) for s in ids.addressable_shards])
    """
    monkeypatch.setenv("JAX_PLATFORMS", "cpu")
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    folder = numbered(16)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    with ThreadPoolExecutor(2) as pool:
        printed = pool.map(lambda rank: run_python(script, folder, address, rank), range(2))
    assert [text.splitlines()[-1] for text in printed] == [
        "(8,) [(0, [0, 1]), (2, [2, 3])]",
        "(8,) [(4, [8, 9]), (6, [10, 11])]",
    ]


@pytest.mark.real_gpu
def test_an_interrupt_never_counts_the_batch(numbered, device):
    loader = stoker.jax.Loader(numbered(3), 2, "id", device=device)
    batches = despite_interrupts(iter(loader), loader.state_dict)
    assert [batch.tolist() for batch in batches] == [[0, 1], [2]]


@pytest.mark.real_gpu
@pytest.mark.parametrize("thread", ["main", "another"])
def test_batches_are_intact_when_the_steps_run_far_behind(wide, thread):
    script = """
        import sys, jax, jax.numpy as jnp, numpy as np, stoker.jax
        from concurrent.futures import ThreadPoolExecutor
        @jax.jit
        def delay(x):
            for _ in range(8):
                x = jnp.tanh(x @ x)
            return x
        read = jax.jit(lambda x, ids: ids + (x[0, 0] > 2))
        def run():
            x, copies = jnp.ones((4096, 4096)), []
            for ids in stoker.jax.Loader(sys.argv[1], 100_000, "id", memory="12MiB"):
                x = delay(delay(x))
                copies.append(read(x, ids))
            return np.array_equal(np.concatenate(copies), np.arange(2_000_000))
        print(run() if sys.argv[2] == "main" else ThreadPoolExecutor().submit(run).result())
    """
    assert run_python(script, wide, thread) == "True"
