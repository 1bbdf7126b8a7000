#!/usr/bin/env bash
# Runs each fuzzer of the build in the current folder: for a fixed number of inputs made from the
# seeds, or else for FUZZ_SECONDS, going on from the inputs that earlier runs kept.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

fuzz() {
  local limit=(-seed=1 -runs=50000)
  [[ $1 == parquet_values ]] && limit=(-seed=1 -runs=200000)
  [[ $1 == loader || $1 == jpeg_stages ]] && limit=(-seed=1 -runs=15000)
  [[ -n ${FUZZ_SECONDS:-} ]] && limit=("-max_total_time=$FUZZ_SECONDS")
  if "tests/fuzz/$1_fuzzer" "${limit[@]}" -timeout=60 -artifact_prefix="$PWD/$1-" "corpus/$1" \
    >"$1.log" 2>&1; then
    echo "$1: $(tail -n 1 "$1.log")"
  else
    tail -n 80 "$1.log"
    return 1
  fi
}
export -f fuzz

[[ -n ${FUZZ_SECONDS:-} ]] || rm -rf corpus
python "$here/make_seeds.py" corpus
basename -s _fuzzer.cpp "$here"/*_fuzzer.cpp | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$1"' _
