#!/usr/bin/env bash
# tools/windows.sh [PYTEST ARGUMENTS]: cross-compiles a wheel for Windows with Clang, and checks it
# under Wine: the bits, files in both directions, and the tests.
# It needs micromamba, Debian's wine and wine64, and Python 3.11. Wine 8 cannot run a later one.
source "$(dirname "$0")/common.sh"
CROSS=$WORK/cross WINDOWS=$WORK/windows-python
SITE=$WINDOWS/Lib/site-packages
export WINEPREFIX=$WORK/wine WINEDEBUG=-all
export PYTHONHASHSEED=0 # Sets are then read in the same order, so saved files can be compared.
# NumPy 2 needs Microsoft's C runtime, which comes with Python. Wine's own lacks some of it.
export WINEDLLOVERRIDES="ucrtbase=n,b;winedbg.exe=d"

install() {
  python -m pip install -q --no-warn-conflicts --upgrade --target "$SITE" --only-binary :all: \
    --platform win_amd64 "$@"
}

# Python takes only pipes from Wine for its standard streams.
windows() {
  : | PYTHONPATH= WINEPATH="$WINDOWS/Library/bin" wine "$WINDOWS/python.exe" "$@" 2>&1 | sed -u 's/\r$//'
}

if [ ! -d "$WINEPREFIX" ]; then
  conda_forge "$CROSS" clangxx lld gxx_impl_win-64
  conda_forge "$WINDOWS" --platform win-64 python=3.11
  # The packages that the tests use, without MPI. pip reads markers as if it ran on this machine.
  install numpy colorama tzdata $(requirements test | grep -v '^mpi')
  wine winecfg -v win10
fi

python "$ROOT/tools/digest.py" --without-libm >"$WORK/linux.txt"
linux_path=${PYTHONPATH:-}
enter_copy windows
gcc=$(echo "$CROSS"/lib/gcc/x86_64-w64-mingw32/*)
target="--no-default-config --target=x86_64-w64-mingw32 -Qunused-arguments -fuse-ld=lld -L$gcc"
target+=" --sysroot=$CROSS/x86_64-w64-mingw32/sysroot/usr"
flags="-DMS_WIN64 -I$WINDOWS/include -I$SITE/numpy/_core/include"
link="-shared -s $WINDOWS/libs/python311.lib"

cross() {
  local c="$CROSS/bin/clang $target" cxx="$CROSS/bin/clang++ $target" headers=$gcc/include/c++
  CC=$c CFLAGS=$flags LDSHARED="$c $link" CXX=$cxx LDCXXSHARED="$cxx $link" \
    CXXFLAGS="$flags -isystem $headers -isystem $headers/x86_64-w64-mingw32" \
    _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp311-win_amd64.pyd "$@"
}

rm -rf dist
cross python -m pip wheel -q --no-build-isolation --no-deps -w dist .
install --no-deps dist/knncore-*-cp311-cp311-win_amd64.whl
PYTHONPATH=$linux_path
link+=" -static -lwinpthread" # For the package that tests the compiled API.
MANUAL=$ROOT/docs/compiled-api.md CYTHON_FORCE_REGEN=1 \
  cross env -C tests/capi/outside python setup.py -q build_ext -i

# Polars needs this function of Windows, which Wine 8 lacks. An older one does the same.
"$CROSS/bin/clang" $target -shared -o "$WINDOWS/bcryptprimitives.dll" -x c - <<END
char SystemFunction036(void*, long);
__declspec(dllexport) int ProcessPrng(void* to, long size) { return SystemFunction036(to, size); }
END

windows -c "import knncore; knncore.show_config()"
windows tools/digest.py --without-libm | diff "$WORK/linux.txt" -
python tools/stored_files.py write "$WORK/from-linux"
windows tools/stored_files.py write "$WORK/from-windows"
windows tools/stored_files.py read "$WORK/from-linux"
python tools/stored_files.py read "$WORK/from-windows"
# A Dask cluster never starts under Wine, since it waits for a clock as coarse as that of Windows.
windows -P -m pytest -q -n auto -k "not keeps_annotations and not loses_a_worker" "$@"
ls "$PWD"/dist/*.whl
