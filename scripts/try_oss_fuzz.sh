#!/usr/bin/env bash
# shellcheck disable=SC2016  # The inner shell expands its own arguments.
# Builds as OSS-Fuzz does but with no Docker, and drives the result with ClusterFuzz's own package.
# ./dev test-oss-fuzz supplies the arguments, and $CXX, $CMAKE_PREFIX_PATH and what the Dockerfile sets.
set -euo pipefail
export SANITIZER=$1 WORK=$2
bin=$3 python=$4
cd "$(dirname "${BASH_SOURCE[0]}")/.."

fatal=array-bounds,bool,builtin,enum,function,integer-divide-by-zero,null,object-size,return
fatal+=,returns-nonnull-attribute,shift,signed-integer-overflow,unreachable,vla-bound,vptr
case $SANITIZER in
  address) checks="-fsanitize=address -fsanitize-address-use-after-scope" ;;
  undefined) checks="-fsanitize=$fatal,unsigned-integer-overflow -fno-sanitize-recover=$fatal" ;;
  *) echo "The sanitizers are address and undefined." >&2 && exit 2 ;;
esac
export CXXFLAGS="-O1 -fno-omit-frame-pointer -gline-tables-only $checks -fsanitize=fuzzer-no-link -stdlib=libc++"
export LIB_FUZZING_ENGINE=-fsanitize=fuzzer OUT=$WORK/out
runner=$(mktemp -d)
trap 'rm -rf "$runner"' EXIT
mkdir -p "$OUT"
fuzz/oss-fuzz/build.sh
mv "$OUT" "$runner/out"
cp "$bin/../lib/libplanted_faults.so" "$runner/planted.so"

# Empty folders are mounted over all that a runner would not have.
export OPDRIFT_RUNNER=$runner
hidden=("$WORK" "$OPDRIFT_TORCH" "$OPDRIFT_EMULATED_TORCH" "$OPDRIFT_TORCH_SOURCE")
[[ $CMAKE_PREFIX_PATH == /usr ]] || hidden+=("$CMAKE_PREFIX_PATH")
unshare --map-root-user --mount bash -c 'for hidden in "${@:2}"; do mount -t tmpfs none "$hidden"; done
  "$1" -m pytest -q -s --disable-warnings -p no:cacheprovider tests/oss_fuzz' - "$python" "${hidden[@]}"

# What ClusterFuzz offers for download goes into a report as it is.
LD_PRELOAD=$runner/planted.so OPDRIFT_PLANT=elu_hundred_ulps \
  "$bin/opdrift" report "$runner"/clusterfuzz-testcase-* --out "$runner/reports" || true
ls "$runner/reports/output-elu-cpu/issue.md"
