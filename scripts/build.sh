#!/usr/bin/env bash
# Builds Stoker in build/main and installs it, editable, into .venv. Arguments go to CMake.
# With --wheel, builds a wheel that carries its libraries into dist/ instead.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=$PWD/.venv/bin:$PATH
[[ -d .venv/cuda ]] && export CUDA_HOME=$PWD/.venv/cuda/nvidia/cu13

if [[ ${1:-} == --wheel ]]; then
  rm -rf build/wheel
  # Code for each generation of GPU that the compiler knows, and PTX for later ones.
  export CUDAARCHS=${CUDAARCHS:-all-major}
  pip wheel --no-build-isolation --no-deps --wheel-dir build/wheel . \
    "-Ccmake.define.STOKER_CUDA=${STOKER_CUDA:-AUTO}"
  exec auditwheel repair --wheel-dir dist build/wheel/*.whl
fi

settings=(-Cbuild-dir=build/main "-Ccmake.define.STOKER_CUDA=${STOKER_CUDA:-AUTO}")
for argument in "-DSTOKER_WERROR=${STOKER_WERROR:-OFF}" "$@"; do
  settings+=("-Ccmake.define.${argument#-D}")
done
[[ -d build/main ]] || echo "Building, which takes a few minutes the first time"
pip install -q --no-build-isolation --editable . "${settings[@]}"
stoker --version
