#!/usr/bin/env bash
# Lints the GitHub workflows, and lists the wheels that they would build. It needs micromamba.
source "$(dirname "$0")/common.sh"
cd "$ROOT"

conda_forge "$WORK/actionlint" actionlint shellcheck python=3.13 pip
PATH=$WORK/actionlint/bin:$PATH
actionlint .github/workflows/*.yml
pip install -q "$(grep -o 'cibuildwheel[^"]*' .github/workflows/wheels.yml)"
for system in linux:x86_64 linux:aarch64 macos:arm64 windows:AMD64; do
  cibuildwheel --print-build-identifiers --platform "${system%:*}" --archs "${system#*:}" | xargs
done
