#!/usr/bin/env bash
# Builds the fuzz targets into $OUT, with all that they load. Run it in the root of the repository.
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

# Usage: build_target NAME LIBTORCH LIBRARY_FOLDER [PYTORCH_SOURCE]
build_target() {
  local name=$1 torch=$2 libraries=$OUT/$3 source=${4:-}
  cmake -S . -B "$tree" -G Ninja -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER="$CXX" \
    -DCMAKE_CXX_FLAGS="$flags" -DOPDRIFT_FUZZING_ENGINE="$LIB_FUZZING_ENGINE" \
    -DOPDRIFT_TORCH="$torch" -DOPDRIFT_TORCH_FOLDER="$name" -DOPDRIFT_TESTS=OFF \
    -DOPDRIFT_PORTABLE=ON -DOPDRIFT_PORTABLE_FOLDER="$3" \
    -DOPDRIFT_EMULATED_CUDA="${source:+core}" -DOPDRIFT_TORCH_SOURCE="$source"
  cmake --build "$tree" --target fuzz_ops ${source:+opdrift_emulated_cuda}

  mkdir -p "$libraries"
  cp "$tree/$name/bin/fuzz_ops" "$OUT/$name"
  cp fuzz/oss-fuzz/fuzz_ops.options "$OUT/$name.options"
  [[ -z $source ]] || cp "$tree/$name/lib/libopdrift_emulated_cuda.so" "$libraries/"
  # The runner has a glibc of its own.
  LD_LIBRARY_PATH=$torch/lib:${CMAKE_PREFIX_PATH:-/usr}/lib ldd "$tree/$name/bin/fuzz_ops" |
    awk '$2 == "=>" && $1 !~ /^lib(c|m|dl|rt|pthread|resolv|util)\.so/ { print $1, $3 }' |
    while read -r library path; do cp -L "$path" "$libraries/$library"; done
  # MKL loads its kernels only once it knows the processor.
  find "$torch/lib" -maxdepth 1 -regextype egrep \
    -regex '.*/libmkl_(def|mc3|avx.*|vml_.*|core|.*_thread|sequential|.*_lp64)\.so\.[0-9]+' \
    -exec cp -L {} "$libraries/" ';'
  (cd corpus/seeds && zip --quiet "$OUT/${name}_seed_corpus.zip" ./*.ops)
}

build_target fuzz_ops "$OPDRIFT_TORCH" lib
if [[ -n ${OPDRIFT_TORCH_SOURCE:-} ]]; then
  build_target fuzz_emulated_cuda "${OPDRIFT_EMULATED_TORCH:?must be the LibTorch of that source}" \
    lib-emulated-cuda "$OPDRIFT_TORCH_SOURCE"
else
  echo "fuzz_emulated_cuda is left out, as OPDRIFT_TORCH_SOURCE is not set." >&2
fi
