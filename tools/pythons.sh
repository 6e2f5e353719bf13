#!/usr/bin/env bash
# tools/pythons.sh [VERSIONS]: installs the package under each Python from conda-forge. With the
# newest and the oldest NumPy that has a wheel for it, it compares the bits and runs tests.
# It needs micromamba. TESTS gives pytest other arguments: TESTS=tests runs all.
source "$(dirname "$0")/common.sh"
declare -A OLDEST=([3.10]=1.26.0 [3.11]=1.26.0 [3.12]=1.26.0 [3.13]=2.1.0 [3.14]=2.3.2 [3.14t]=2.3.2)
# These lean most on Python and NumPy. The others mostly test compiled code.
TESTS=${TESTS:-tests/base tests/capi tests/items tests/index/test_pickles.py tests/test_published.py}

python "$ROOT/tools/digest.py" --without-libm >"$WORK/installed.txt"
enter_copy pythons
unset PYTHONPATH

check() (
  environment=$WORK/python-$1 packages=("python=${1%t}" pip) missing='^$' left_out=()
  if [[ $1 == *t ]]; then
    packages+=(python-freethreading) missing='polars|rdkit' # They have no wheels for it.
    left_out=(-k "not Polars" $(grep -rlE "(import|from) ($missing)" tests | sed 's/^/--ignore=/'))
    export PYTHON_GIL=0 # Or some other package would turn it on.
  fi
  [ -d "$environment" ] || conda_forge "$environment" "${packages[@]}"
  PATH=$environment/bin:$PATH
  pip install -q --force-reinstall --no-deps .
  for numpy in numpy "numpy==${OLDEST[$1]}"; do
    pip install -q --upgrade --only-binary :all: "$numpy" $(requirements test | grep -Ev "$missing")
    [[ $numpy != numpy==1.* ]] || pip install -q "pyarrow<26" # Later ones refuse NumPy 1.
    python tools/digest.py --without-libm | diff "$WORK/installed.txt" -
    echo "Python $1, $(pip list --format freeze | grep ^numpy=)"
    pytest -q -n auto $TESTS "${left_out[@]}"
  done
)
for version in ${@:-3.10 3.11 3.12 3.13 3.14 3.14t}; do check "$version"; done
