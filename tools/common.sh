# Shared by the checks in this folder. Run them where `pip install ".[test]"` has been done.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Name a folder in WORK to keep the builds from one run to the next.
WORK=${WORK:-$(mktemp -d)}
export KNNCORE_DATA=${KNNCORE_DATA:-$ROOT/../shared/data}

# Goes to a copy of the tracked files, so that the checkout's own build stays as it is.
enter_copy() {
  mkdir -p "$WORK/$1"
  git -C "$ROOT" ls-files -z | tar -C "$ROOT" --null -cf - -T - | tar -C "$WORK/$1" -xf -
  cd "$WORK/$1"
  export PYTHONPATH=$PWD
}

# conda_forge FOLDER PACKAGES: makes an environment.
conda_forge() {
  micromamba create -q -y --override-channels -c conda-forge -p "$@"
}

# Lists the packages of an extra, without their markers.
requirements() {
  sed -n "/^$1 = \[/,/^\]/s/^ *\"\([^;]*\).*\",/\1/p" "$ROOT/pyproject.toml"
}
