# shellcheck shell=bash
# shellcheck disable=SC2154  # setup.sh and ./dev set the variables that are read here.
# Installs the Pythons that the backends of docs/backends.md run in. Sourced by ./dev.

# Prints the Python whose torch is the LibTorch in $torch_root.
python_beside_torch() {
  local python
  for python in "$torch_root/bin/python" "$torch_root/../../../../bin/python"; do
    [[ -x $python ]] && realpath --no-symlinks "$python" && return
  done
  return 1
}

# An environment that sees the packages of the Python beside LibTorch, and changes none of them.
pip_install_over_torch() {
  local folder=$1 base packages='import site; print(site.getsitepackages()[0])'
  shift
  base=$(python_beside_torch) || die "the LibTorch in $torch_root comes with no Python"
  say "downloading with pip into $folder: $*"
  "$base" -m venv "$folder" &&
    "$base" -c "$packages" >"$("$folder/bin/python" -c "$packages")/torch.pth" &&
    "$folder/bin/pip" install --quiet "$@"
}

# Jittor needs its Python's headers, and compiles itself on its first start, which takes minutes.
install_jittor() {
  if [[ -n $conda ]]; then
    conda_install "$1" python=3.11 pip && "$1/bin/pip" install --quiet "${@:2}"
  else
    distribution_install g++ python3-dev && pip_install "$@"
  fi || return
  say "compiling Jittor"
  use_mkl=0 use_mpi=0 nvcc_path='' log_silent=1 "$1/bin/python" -c 'import jittor'
}

# Takes onnx, opinfo, wheel, models, nnsmith, jittor or a release of torch, and prints the interpreter.
setup_python() {
  local folder
  case $1 in
    onnx)
      setup_torch "$torch"
      folder=$cache/onnx-$torch_name
      cached "$folder" pip_install_over_torch onnx onnxruntime onnxscript \
        iree-base-compiler iree-base-runtime
      ;;
    wheel)
      setup_torch "$torch"
      folder=$cache/wheel-$torch_name
      cached "$folder" pip_install_over_torch cloudpickle pytest triton
      ;;
    models)
      setup_torch "$torch"
      folder=$cache/models-$torch_name
      cached "$folder" pip_install_over_torch cloudpickle transformers
      ;;
    opinfo)
      setup_torch "$torch"
      folder=$cache/opinfo-$torch_name
      cached "$folder" pip_install_over_torch expecttest pyyaml
      ;;
    nnsmith)
      setup_torch "$torch"
      folder=$cache/nnsmith-$torch_name
      cached "$folder" pip_install_over_torch nnsmith==0.1.0 onnx onnxruntime
      ;;
    jittor)
      folder=$cache/jittor
      cached "$folder" install_jittor jittor 'numpy<2' setuptools
      ;;
    1.*)
      [[ -n $conda ]] || die "torch $1 needs Python 3.8, so install micromamba"
      folder=$cache/torch-$1-cpu
      cached "$folder" conda_install "pytorch=$1=cpu*" python=3.8 'mkl<2022' numpy
      ;;
    [2-9].*)
      install_torch "$1"
      python_beside_torch
      return
      ;;
    *) die "python takes onnx, jittor or a release of torch such as 1.7.1, not '$1'" ;;
  esac || die "could not install $1"
  echo "$folder/bin/python"
}
