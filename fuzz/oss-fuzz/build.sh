#!/usr/bin/env bash
# Builds fuzz_ops into $OUT, with all that it loads. Run it in the root of the repository.
set -euo pipefail
: "${OPDRIFT_TORCH:?must be the folder that holds the include/ and lib/ of LibTorch}"
if [[ $SANITIZER == memory ]]; then
  echo "MemorySanitizer cannot work with a prebuilt LibTorch." >&2
  exit 1
fi

tree=$WORK/opdrift-$SANITIZER
# Prebuilt LibTorch needs libstdc++. Coverage of our own parser and reference would guide nothing.
flags="$CXXFLAGS -stdlib=libstdc++ -Wno-unused-command-line-argument"
flags+=" -fsanitize-coverage-allowlist=$PWD/fuzz/oss-fuzz/coverage.txt"
cmake -S . -B "$tree" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER="$CXX" \
  -DCMAKE_CXX_FLAGS="$flags" -DOPDRIFT_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" \
  -DOPDRIFT_TORCH="$OPDRIFT_TORCH" -DOPDRIFT_TESTS=OFF -DOPDRIFT_PORTABLE=ON
cmake --build "$tree" --target fuzz_ops

mkdir -p "$OUT/lib"
cp "$tree/bin/fuzz_ops" fuzz/oss-fuzz/fuzz_ops.options "$OUT/"
# The runner has a glibc of its own.
LD_LIBRARY_PATH=$OPDRIFT_TORCH/lib:${CMAKE_PREFIX_PATH:-/usr}/lib ldd "$tree/bin/fuzz_ops" |
  awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|util)\.so/ { print $1, $3 }' |
  while read -r name path; do cp -L "$path" "$OUT/lib/$name"; done
# MKL loads its kernels only once it knows the processor.
find "$OPDRIFT_TORCH/lib" -maxdepth 1 -regextype egrep \
  -regex '.*/libmkl_(def|mc3|avx.*|vml_.*|core|.*_thread|sequential|.*_lp64)\.so\.[0-9]+' \
  -exec cp -L {} "$OUT/lib/" ';'
(cd corpus/seeds && zip --quiet "$OUT/fuzz_ops_seed_corpus.zip" ./*.ops)
