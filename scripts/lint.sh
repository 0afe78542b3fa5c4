#!/usr/bin/env bash
# Runs every linter. Its arguments are two configured CMake trees, without and with the emulated
# kernels; ./dev lint supplies them.
set -euo pipefail
tree=$1 emulated_tree=${2:-}
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tracked() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

# Builds the targets of a tree that match a pattern.
generate() { ninja -C "$1" -t targets all | cut -d: -f1 | { grep -E "$2" || true; } | xargs -r ninja -C "$1" --quiet; }

tidy() {
  xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$1" --config-file .clang-tidy --quiet \
    2> >(grep -v 'warnings generated' >&2)
}

tracked '*.cc' '*.h' '*.cu' '*.cuh' | xargs -0 clang-format --dry-run --Werror
tracked '*.cc' '*.h' | xargs -0 python3 scripts/check_includes.py
ruff check --quiet .
ruff format --quiet --check .
tracked '*.py' ':!tests/' | xargs -0 mypy
tracked '*.sh' '*.bash' dev .ci/run | xargs -0 shellcheck --external-sources
actionlint
generate "$tree" '\.pch$|^tests/.*\.cu\.cc$'
{
  tracked '*.cc' ':!emulator/torch'
  find "$tree/tests" -name '*.cu.cc' -print0
} | tidy "$tree"
if [[ -n $emulated_tree ]]; then
  generate "$emulated_tree" 'opdrift_kernels.*\.pch$'
  tracked 'emulator/torch/*.cc' | tidy "$emulated_tree"
else
  echo "clang-tidy left out emulator/torch, which needs conda."
fi
echo "The linters found nothing."
