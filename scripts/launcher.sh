#!/bin/sh
# A bundle's opdrift and fuzz_ops. It finds the host's torch wheel, and runs the program on it.
program=$(readlink -f "$0")
bundle=${program%/bin/*}
python=${OPDRIFT_PYTHON:-python3}
torch=$("$python" -c 'import importlib.util as u, os
print(os.path.dirname(u.find_spec("torch").origin))' 2>/dev/null)
if [ ! -f "$torch/lib/libtorch_cpu.so" ]; then
  echo "opdrift: error: '$python' has no torch; set OPDRIFT_PYTHON to a Python that has" \
    "torch $(cat "$bundle/torch-version")" >&2
  exit 2
fi
library=$(readlink -f "$torch/lib/libtorch_cpu.so")
export LD_LIBRARY_PATH="${library%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
exec "$bundle/libexec/${program##*/}" "$@"
