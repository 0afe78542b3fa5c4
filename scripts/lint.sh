#!/usr/bin/env bash
# Runs every linter. Its argument is a configured CMake tree; ./dev lint supplies one.
set -euo pipefail
tree=$1
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tracked() { git ls-files -z --cached --others --exclude-standard -- "$@"; }

tracked '*.cc' '*.h' | xargs -0 clang-format --dry-run --Werror
ruff check --quiet .
ruff format --quiet --check .
tracked '*.py' ':!tests/' | xargs -0 mypy
tracked '*.sh' '*.bash' dev .ci/run | xargs -0 shellcheck --external-sources
actionlint
ninja -C "$tree" -t targets all | awk -F: '/\.pch:/ { print $1 }' | xargs -r ninja -C "$tree" --quiet
tracked '*.cc' | xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$tree" --quiet 2> >(grep -v 'warnings generated' >&2)
echo "The linters found nothing."
