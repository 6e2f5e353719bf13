#!/usr/bin/env bash
# Installs an sdist, a repaired wheel and a git URL outside the checkout, and runs each one, with the
# newest NumPy and with the oldest that pyproject.toml claims. It installs what has been committed.
source "$(dirname "$0")/common.sh"
unset PYTHONPATH
cd "$WORK"
rm -rf checkout dist repaired env-*
oldest=$(sed -n 's/^dependencies = ."numpy>=\([0-9.]*\).*/\1/p' "$ROOT/pyproject.toml")

python -m venv env-tools
env-tools/bin/pip install -q build auditwheel patchelf
git clone -q "$ROOT" checkout
env-tools/bin/python -m build --outdir dist checkout >build.log # The wheel is made from the sdist.
PATH=$PWD/env-tools/bin:$PATH auditwheel repair -w repaired dist/*.whl

try() {
  python -m venv "env-$1"
  "env-$1/bin/pip" install -q "$2" scikit-learn
  for numpy in numpy "numpy==$oldest.*"; do
    "env-$1/bin/pip" install -q "$numpy" scipy scikit-learn
    "env-$1/bin/python" -c "import knncore; knncore.show_config()" | grep NumPy
    "env-$1/bin/python" checkout/docs/examples/quick_start.py
  done
  ls "env-$1"/lib/*/site-packages/knncore/{cython_api.pxd,include/knncore.h,py.typed} >/dev/null
}
try wheel repaired/*.whl
try sdist dist/*.tar.gz
try git "git+file://$PWD/checkout"
ls repaired
