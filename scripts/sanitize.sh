#!/usr/bin/env bash
# Runs the C++ tests, on the CPU back end, under the sanitizers named as -fsanitize takes them.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH
folder=build/${1//,/-}

cmake -S . -B "$folder" -G Ninja --log-level=WARNING -DSTOKER_CUDA=OFF -DSTOKER_TESTS=ON \
  -DSTOKER_SANITIZE="$1" -DPython_EXECUTABLE="$PWD/.venv/bin/python"
cmake --build "$folder" -- --quiet
# Older sanitizers fail at random under the wider address randomisation of newer kernels.
fixed_addresses=()
setarch -R true 2>/dev/null && fixed_addresses=(setarch -R)
"${fixed_addresses[@]}" ctest --test-dir "$folder" --output-on-failure
