#!/usr/bin/env bash
# Installs $OPDRIFT_WHEEL into a new environment that sees the packages of $OPDRIFT_WHEEL_PYTHON,
# and runs its Python with these arguments, outside the checkout. ./dev sets both.
set -euo pipefail
if [[ -z ${OPDRIFT_WHEEL:-} || -z ${OPDRIFT_WHEEL_PYTHON:-} ]]; then
  echo "There is no wheel, or no Python with torch to install it in."
  [[ -n ${CI:-} ]] || exit 77
  exit 1
fi
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
"$OPDRIFT_WHEEL_PYTHON" -m venv --without-pip env
packages=$(echo env/lib/python*.*/site-packages | cut -d' ' -f1)
"$OPDRIFT_WHEEL_PYTHON" -c 'import sys; print(*(p for p in sys.path if p.endswith("site-packages")), sep="\n")' >"$packages/base.pth"
"$OPDRIFT_WHEEL_PYTHON" -m pip --python env/bin/python install --quiet --no-index "$OPDRIFT_WHEEL"
"$scratch/env/bin/python" "$@"
