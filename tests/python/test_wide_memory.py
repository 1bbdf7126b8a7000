"""What grows with the number of columns counts in the budget, and is given back."""

import json

import numpy as np
import pytest

from helpers import MIB, run_python

COLUMNS = 10_000


@pytest.fixture
def growth(write):
    """The smallest budget, and how much the process has grown at each stage of a loader's life."""
    values = np.arange(200, dtype=np.int32) % 100
    path = write({f"c{i}": values for i in range(COLUMNS)})
    script = """
        import json, sys, time, numpy, psutil, stoker
        resident = lambda: psutil.Process().memory_info().rss
        dataset = stoker.Dataset(sys.argv[1])
        features = stoker.Stack(list(dataset.schema))
        stoker.Loader(dataset, 1, "c0").peek()
        before = resident()
        try:
            stoker.Loader(dataset, 64, features, memory=1)
        except stoker.BudgetError as error:
            sizes = {"budget": error.required}
        loader = stoker.Loader(dataset, 64, features, memory=sizes["budget"], idle_timeout=0.05)
        sizes["made"] = resident() - before
        sizes["reading"] = max(resident() for _ in loader) - before
        next(iter(loader))
        while loader.stats().host_bytes:
            time.sleep(0.01)
        time.sleep(0.2)
        sizes["idle"] = resident() - before
        next(iter(loader))
        loader.close()
        sizes["closed"] = resident() - before
        print(json.dumps(sizes))
    """
    return json.loads(run_python(script, path))


def test_the_budget_covers_what_grows_with_the_columns(growth):
    assert growth["reading"] < growth["budget"] + 2 * MIB, growth


def test_an_idle_or_closed_loader_keeps_only_its_plan(growth):
    assert max(growth["made"], growth["idle"], growth["closed"]) < 1500 * COLUMNS, growth
