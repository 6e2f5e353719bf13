#!/usr/bin/env bash
# tools/sanitize.sh address [PYTEST ARGUMENTS]: the tests under AddressSanitizer and UBSan.
# tools/sanitize.sh thread [PYTEST ARGUMENTS]: those that use threads, under ThreadSanitizer.
source "$(dirname "$0")/common.sh"
kind=${1:-address}
shift || true

case $kind in
  address)
    flags="-fsanitize=address,undefined -fno-wrapv" runtime=libasan.so
    tests=(-n auto)
    ;;
  thread)
    flags=-fsanitize=thread runtime=libtsan.so
    # Files that import Polars are left out, since it cannot be loaded under this sanitizer.
    tests=(tests/{search,kernels,histograms,capi} tests/*/test_{similarity,updates,every_measure,process,concurrency}.py
      -n auto -k "not generic and not avx512")
    ;;
  *)
    echo "Choose address or thread." >&2
    exit 2
    ;;
esac

enter_copy "$kind"
KNNCORE_BUILD_FLAGS="-O1 -g1 $flags" python setup.py -q build_ext -i

# Reports go to files, since a test may capture the output of the process that makes one.
rm -f report.*
options="log_path=$PWD/report:allocator_may_return_null=1"
export ASAN_OPTIONS=$options:detect_leaks=0 UBSAN_OPTIONS=$options:print_stacktrace=1
export TSAN_OPTIONS=$options:die_after_fork=0:ignore_noninstrumented_modules=1
export OPENBLAS_NUM_THREADS=1 KNNCORE_NUM_THREADS=3
# This guards small Python objects too. PYTHONMALLOC=pymalloc does not, and is up to twice as quick.
export PYTHONMALLOC=${PYTHONMALLOC:-malloc}
export UCX_TLS=self,posix # The sanitizers misread MPI's probe of another rank's memory.
status=0
# Python is not instrumented, so the runtime must be loaded first. It needs fixed addresses.
setarch -R env LD_PRELOAD="$(g++ -print-file-name=$runtime) $(g++ -print-file-name=libstdc++.so)" \
  python -m pytest -q -m "not limits_memory and not slow" "${tests[@]}" "$@" || status=$?
if grep -s -A25 -E 'ERROR:|runtime error|WARNING: ThreadSanitizer' report.*; then
  exit 1
fi
exit $status
