#!/usr/bin/env bash
# tools/clang.sh [PYTEST ARGUMENTS]: builds with Clang, compares the bits, and runs the tests.
source "$(dirname "$0")/common.sh"

python "$ROOT/tools/digest.py" >"$WORK/installed.txt"
enter_copy clang
CC=${CC:-clang} CXX=${CXX:-clang++} python setup.py -q build_ext -i
python -c "import knncore; knncore.show_config()" | grep Clang
python tools/digest.py | diff "$WORK/installed.txt" -
python -m pytest -q -n auto "$@"
