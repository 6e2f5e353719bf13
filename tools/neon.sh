#!/usr/bin/env bash
# Cross-compiles for 64-bit ARM, and checks under an emulator that it gives this machine's bits.
# It needs Debian, with qemu-user and g++-aarch64-linux-gnu.
source "$(dirname "$0")/common.sh"
ARM=$WORK/arm

emulated() {
  PYTHONHOME=$ARM/usr PYTHONPATH=${PYTHONPATH:-}:$ARM/packages \
    qemu-aarch64 -cpu "$1" -L "$ARM" "$ARM/usr/bin/python3" "${@:2}"
}

# Debian's Python for ARM is unpacked into a folder, and the system's own packages stay as they are.
if [ ! -d "$ARM/packages" ]; then
  mkdir -p "$ARM"/apt/{lists,archives}/partial
  touch "$ARM/apt/status"
  apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$ARM/apt"
    -o "Dir::State::status=$ARM/apt/status" -o "Dir::Cache=$ARM/apt")
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
  for package in "$ARM"/apt/archives/*.deb; do dpkg -x "$package" "$ARM"; done
  version=$(emulated cortex-a53 -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  python -m pip install -q --target "$ARM/packages" --only-binary :all: --python-version "$version" \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy scipy pandas pyproj cython setuptools pytest hypothesis
fi

python "$ROOT/tools/digest.py" --without-libm >"$WORK/native.txt"
enter_copy neon
python setup.py -q --version # Runs Cython, which is slow under the emulator.
flags="-fwrapv -idirafter $ARM/usr/include"
CFLAGS=$flags CXXFLAGS=$flags emulated cortex-a53 setup.py -q build_ext -i

check() {
  emulated "$1" -c "import knncore; knncore.show_config()" | grep "neon ($2 screen)"
  emulated "$1" tools/digest.py --without-libm | diff "$WORK/native.txt" -
  emulated "$1" -m pytest -q -p no:cacheprovider tests/kernels/test_bounds.py -k neon
}
export OPENBLAS_NUM_THREADS=1
check cortex-a53 smull &
without_dot_product=$!
check neoverse-n1 sdot
wait $without_dot_product
echo "NEON gives the same bits, with the dot product and without."
