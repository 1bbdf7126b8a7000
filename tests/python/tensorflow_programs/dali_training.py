"""Trains the DALI example under each strategy, and reports its accuracy and each replica's rows."""

import sys
from argparse import Namespace
from itertools import islice

import numpy as np
from common import make_strategy, report, split_cpu
from dali_keras import make_input, train

path, *names = sys.argv[1:]
if "workers" not in names:
    split_cpu()
options = Namespace(files=[path], size=(16, 16), classes=2, batch_size=8, steps=20)


def run(strategy):
    history = train(strategy, options).history
    steps = islice(make_input(strategy, options), 8 // strategy.num_replicas_in_sync)
    images = [part[0] for step in steps for part in strategy.experimental_local_results(step)]
    return {"accuracy": history["accuracy"][-1], "levels": np.concatenate(images)[:, 0, 0, 0]}


report({name: run(make_strategy(name)) for name in names})
