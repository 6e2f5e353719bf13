#!/usr/bin/env bash
# Cross-compiles for 64-bit ARM, and checks under an emulator that it gives this machine's bits.
# It needs micromamba, and Debian's qemu-user and g++-aarch64-linux-gnu.
source "$(dirname "$0")/common.sh"

[ -d "$WORK/arm" ] || micromamba create -q -y -p "$WORK/arm" -c conda-forge --no-pyc \
  --platform linux-aarch64 python=3.11 numpy scipy pandas pyproj cython setuptools pytest hypothesis
emulated() {
  qemu-aarch64 -cpu "$1" -L /usr/aarch64-linux-gnu "$WORK/arm/bin/python" "${@:2}"
}

python "$ROOT/tools/digest.py" --without-libm >"$WORK/native.txt"
enter_copy neon
python setup.py -q --version # Runs Cython, which is slow under the emulator.
compiler=aarch64-linux-gnu-g++
CC=$compiler CXX=$compiler LDSHARED="$compiler -shared" LDCXXSHARED="$compiler -shared" \
  CFLAGS=-fPIC CXXFLAGS=-fPIC emulated cortex-a53 setup.py -q build_ext -i

check() {
  emulated "$1" -c "import knncore; knncore.show_config()" | grep "neon ($2 screen)"
  emulated "$1" tools/digest.py --without-libm | diff "$WORK/native.txt" -
  emulated "$1" -m pytest -q -p no:cacheprovider tests/test_bounds.py -k neon
}
export OPENBLAS_NUM_THREADS=1
check cortex-a53 smull &
without_dot_product=$!
check neoverse-n1 sdot
wait $without_dot_product
echo "NEON gives the same bits, with the dot product and without."
