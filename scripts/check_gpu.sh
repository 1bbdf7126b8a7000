#!/usr/bin/env bash
# What CI cannot run: the GPU tests, and then the kernels' tests under compute-sanitizer.
# Uses the Stoker that `python` imports.
set -euo pipefail
cd "$(dirname "$0")/.."

python -c 'import sys, stoker._core; sys.exit(stoker._core.cuda_obstacle())'
python -m pytest -q -m gpu
sanitize() {
  compute-sanitizer --tool "$1" --error-exitcode 1 --kernel-name kns=stoker \
    python -m pytest -q -m gpu "${@:2}"
}
export STOKER_TEST_EXAMPLES=10
sanitize memcheck tests/python/test_{parquet,features,bad_input,order}.py
sanitize memcheck tests/python/test_{parquet_writers,damage}.py
sanitize memcheck tests/python/test_{lists,images}.py -k 'not writers and not gpu_host'
sanitize memcheck tests/python/test_cuda_jpeg.py
sanitize racecheck tests/python/test_cuda_jpeg.py -k mixed
sanitize synccheck tests/python/test_cuda_jpeg.py -k 'mixed or damaged'
sanitize racecheck tests/python/test_{parquet,features}.py -k 'every_type or one_hot or int96'
sanitize synccheck tests/python/test_{parquet,features}.py -k 'every_type or one_hot or int96'
