#!/usr/bin/env bash
# Packs a built tree for a host that has only a torch wheel. ./dev bundle supplies the arguments.
set -euo pipefail
tree=$1 version=$2 archive=$3
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
name=$(basename "$archive" .tar.gz)
bundle=$stage/$name

cmake --install "$tree" --prefix "$bundle" >/dev/null
mv "$bundle/bin" "$bundle/libexec"
mkdir "$bundle/bin" "$bundle/libexec/lib"
echo "$version" >"$bundle/torch-version"
for program in fuzz_ops opdrift; do
  file=$bundle/libexec/$program
  install -m 755 "$root/scripts/launcher.sh" "$bundle/bin/$program"
  # What the toolchain brought, but not glibc, and not LibTorch.
  readelf --dynamic "$file" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p' |
    grep -vE '^(lib(c|m|dl|rt|pthread|resolv|c10|torch_.*)\.so|ld-)' |
    while read -r library; do
      cp -L "$(ldd "$file" | awk -v name="$library" '$1 == name { print $3 }')" "$bundle/libexec/lib/$library"
    done
done
for program in fuzz_ops opdrift; do
  cmake -DFILE="$bundle/libexec/$program" -P "$root/cmake/Relocate.cmake"
done
strip --strip-debug "$bundle"/libexec/lib/*
tar -C "$stage" --owner=0 --group=0 -czf "$archive" "$name"
echo "$archive"
