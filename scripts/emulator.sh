# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # The variables are shared with ./dev and setup.sh.
# Chooses the release for the CUDA emulator, and fetches its source. Sourced by ./dev.

source_tool() { python3 -B "$root/emulator/tools/source.py" "$@"; }

fetch_source() { source_tool "$2" "$1"; }

# Takes a release. Prints the folder of its source.
setup_torch_source() {
  local release
  release=$(source_tool "$1") || exit 2
  cached "$cache/pytorch-$release-source" fetch_source "$release" || exit 2
  echo "$cache/pytorch-$release-source"
}

# Sets $torch, unless the user has.
choose_emulated_release() {
  if [[ -z $torch ]]; then
    torch=$(source_tool)
    say "using PyTorch $torch, the newest release whose CUDA kernels can be fetched and emulated"
  elif is_release "$torch"; then
    # Before anything is downloaded for a release that cannot work.
    source_tool "$torch" >/dev/null || exit 2
  fi
}

# Prints the LibTorch of the newest release that the emulator supports.
setup_emulated_torch() {
  install_torch "$(source_tool)"
  echo "$torch_root"
}
