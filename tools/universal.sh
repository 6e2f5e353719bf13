#!/usr/bin/env bash
# Cross-compiles for macOS with both -arch flags, as python.org's Python does, and checks that each
# half has its own kernels. It cannot run them. It needs micromamba.
source "$(dirname "$0")/common.sh"
CROSS=$WORK/apple MACOS=$WORK/macos-python

if [ ! -d "$MACOS" ]; then
  conda_forge "$CROSS" clangxx lld llvm-tools libcxx-devel zig # Zig has the C headers of macOS.
  ln -sf llvm-lipo "$CROSS/bin/lipo"
  conda_forge "$MACOS" --platform osx-arm64 python=3.11 --no-deps
  python -m pip install -q --target "$MACOS" --only-binary :all: --platform macosx_14_0_arm64 numpy
fi

enter_copy universal
clang="$CROSS/bin/clang++ --no-default-config --target=arm64-apple-macos11"
flags="-arch arm64 -arch x86_64"
headers="-nostdlibinc -nostdinc++ -I$MACOS/include/python3.11 -I$MACOS/numpy/_core/include"
headers+=" -isystem $CROSS/include/c++/v1 -idirafter $CROSS/lib/zig/libc/include/any-macos-any"
CC=$clang CXX=$clang CFLAGS="$flags $headers" CXXFLAGS="$flags $headers" LDSHARED=$clang \
  LDCXXSHARED="$clang -bundle -undefined dynamic_lookup -nostdlib -fuse-ld=lld" \
  KNNCORE_BUILD_FLAGS="-O0 -w" python setup.py -q build_ext -i

symbols() { "$CROSS/bin/llvm-nm" --demangle --just-symbol-name "$@"; }
sets() {
  symbols --arch "$1" --defined-only knncore/_kernels/isa.*.so |
    sed -n 's/^knncore::\([a-z0-9]*\)_table$/\1/p' | sort | xargs
}
diff <(sets x86_64) - <<<"avx2 avx512 generic"
diff <(sets arm64) - <<<"generic neon"
for module in $(find knncore -name '*.so'); do
  "$CROSS/bin/lipo" "$module" -verify_arch arm64 x86_64
  # The linker leaves a missing symbol for the loader to find.
  missing=$(symbols --arch all --undefined-only "$module")
  if grep knncore:: <<<"$missing"; then exit 1; fi
done
echo "Every module has both architectures, and each has its own kernels."
