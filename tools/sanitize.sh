#!/usr/bin/env bash
# Runs the C++ kernels' tests on a copy built with AddressSanitizer and UndefinedBehaviorSanitizer. Needs g++.
set -euo pipefail
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT

CXX=g++ CXXFLAGS="-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all" \
  "${UV:-uv}" pip install --quiet --no-cache --no-deps --python .venv --target "$copy" \
  --config-setting cmake.build-type=None --config-setting install.strip=false ./kernels
# Without the site hook of the editable install, the copy is what Python finds first.
export PYTHONPATH="$copy:$(.venv/bin/python -c 'import site; print(site.getsitepackages()[0])')"
grep -q __asan_report "$copy"/mammo_kernels/_native.*
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)" ASAN_OPTIONS=detect_leaks=0 \
  .venv/bin/python -S -m pytest -q --capture=sys tests/kernels/spatial -k "_native or threads"
