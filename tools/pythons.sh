#!/usr/bin/env bash
# tools/pythons.sh [VERSIONS]: builds a wheel under each Python from conda-forge. With the newest and
# the oldest NumPy that has a wheel for it, it compares the bits and runs the tests in TESTS.
# It needs micromamba. TESTS=tests runs them all.
source "$(dirname "$0")/common.sh"
declare -A OLDEST=([3.10]=1.26.0 [3.11]=1.26.0 [3.12]=1.26.0 [3.13]=2.1.0 [3.14]=2.3.2 [3.14t]=2.3.2)
TESTS=${TESTS:-tests/base tests/capi tests/index tests/items tests/learning tests/histograms}

python "$ROOT/tools/digest.py" --without-libm >"$WORK/installed.txt"
enter_copy pythons
unset PYTHONPATH

for version in ${@:-3.10 3.11 3.12 3.13 3.14 3.14t}; do
  environment=$WORK/python-$version
  packages=("python=${version%t}" pip)
  [[ $version == *t ]] && packages+=(python-freethreading)
  [ -d "$environment" ] || conda_forge "$environment" "${packages[@]}"
  (
    PATH=$environment/bin:$PATH
    pip install -q --force-reinstall --no-deps .
    for numpy in numpy "numpy==${OLDEST[$version]}"; do
      pip install -q --upgrade --only-binary :all: "$numpy" $(requirements test)
    done
  )
done
