#!/usr/bin/env bash
# Cross-compiles for Arm Linux and tests under emulation. Arguments replace the choice of tests.
# Needs `make test` first, micromamba, and Debian's g++-aarch64-linux-gnu and qemu-user.
set -euo pipefail
cd "$(dirname "$0")/.."
arm=$PWD/build/arm
packages=$arm/python/lib/python3.14/site-packages
python=$arm/python/bin/emulated
export PATH=$PWD/.venv/bin:$PATH

if [[ ! -x $python ]]; then
  micromamba create -qy -p "$arm/python" -c conda-forge --platform linux-aarch64 python=3.14
  pip install -q --target "$packages" --python-version 3.14 --only-binary :all: \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    scikit-learn rich cyclopts chardet duckdb python-calamine pytest hypothesis clarabel pandas
  CC=aarch64-linux-gnu-gcc SETUPTOOLS_EXT_SUFFIX=.so pip install -q --target "$packages" \
    --no-binary unicodedata2 --no-cache-dir 'unicodedata2~=17.0' # It has no wheel for Arm.
  # -0 makes this script sys.executable, so that child processes are emulated too.
  echo '#!/bin/sh
exec qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu -0 "$0" "${0%/*}/python3" "$@"' > "$python"
  chmod +x "$python"
fi

# The stable ABI is the same on both processors, so this machine's Python headers serve.
CXX=aarch64-linux-gnu-g++ pip install -q --target "$packages" --upgrade --no-deps \
  --no-build-isolation -Cbuild-dir="$arm/core" .

quick='sparse_problems or reaches_the_optimum or (same_bits and tall) or svmlight or kept_files'
quick+=' or (text_parity and not every_character and not corpus_large)'
(($#)) || set -- -k "$quick" \
  tests/test_{linear_solvers,kernel_solver,process,text_parity,svmlight,model_file}.py
"$python" -m pytest -q "$@"
