# Finds the LibTorch in OPDRIFT_TORCH, or else the one that python3 would import.
# PyTorch's own package file is not used: on a CUDA build it fails without a CUDA toolkit.
#
# Defines LibTorch::LibTorch, LibTorch_ROOT, LibTorch_VERSION and LibTorch_CXX11_ABI.

set(candidates "${OPDRIFT_TORCH}")
if(NOT OPDRIFT_TORCH)
  execute_process(
    COMMAND python3 -c "import importlib.util as u, os, sys
print(os.path.dirname(u.find_spec('torch').origin) + ';' + sys.prefix, end='')"
    OUTPUT_VARIABLE candidates ERROR_QUIET)
endif()

set(LibTorch_ROOT "")
foreach(candidate IN LISTS candidates)
  if(NOT LibTorch_ROOT AND EXISTS "${candidate}/include/ATen/ATen.h"
     AND EXISTS "${candidate}/lib/libtorch_cpu.so")
    set(LibTorch_ROOT "${candidate}")
  endif()
endforeach()

foreach(header headeronly/version.h csrc/api/include/torch/version.h)
  if(NOT LibTorch_VERSION AND EXISTS "${LibTorch_ROOT}/include/torch/${header}")
    file(READ "${LibTorch_ROOT}/include/torch/${header}" text)
    string(REGEX MATCH "\"([0-9]+\\.[0-9]+\\.[0-9]+)" _ "${text}")
    set(LibTorch_VERSION "${CMAKE_MATCH_1}")
  endif()
endforeach()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(LibTorch
  REQUIRED_VARS LibTorch_ROOT VERSION_VAR LibTorch_VERSION
  REASON_FAILURE_MESSAGE "Pass -DOPDRIFT_TORCH=<the folder with LibTorch's include/ and lib/>, or use ./dev.")

if(LibTorch_FOUND)
  file(STRINGS "${LibTorch_ROOT}/lib/libc10.so" new_abi_symbol REGEX "__cxx11" LIMIT_COUNT 1)
  if(new_abi_symbol)
    set(LibTorch_CXX11_ABI 1)
  else()
    set(LibTorch_CXX11_ABI 0)
  endif()

  add_library(LibTorch::LibTorch INTERFACE IMPORTED)
  target_include_directories(LibTorch::LibTorch INTERFACE
    "${LibTorch_ROOT}/include" "${LibTorch_ROOT}/include/torch/csrc/api/include")
  string(REGEX MATCH "^([0-9]+)\\.([0-9]+)" _ "${LibTorch_VERSION}")
  math(EXPR release "${CMAKE_MATCH_1} * 100 + ${CMAKE_MATCH_2}")
  target_compile_definitions(LibTorch::LibTorch INTERFACE OPDRIFT_TORCH_RELEASE=${release})
  target_link_libraries(LibTorch::LibTorch INTERFACE
    "${LibTorch_ROOT}/lib/libtorch_cpu.so" "${LibTorch_ROOT}/lib/libc10.so")
  if(EXISTS "${LibTorch_ROOT}/lib/libtorch_cuda.so")
    target_link_libraries(LibTorch::LibTorch INTERFACE "${LibTorch_ROOT}/lib/libtorch_cuda.so")
  endif()
  # Nothing names a symbol of libtorch_cuda, so --as-needed would drop it and hide every GPU.
  # LibTorch's own dependencies, the driver among them, are the loader's business.
  target_link_options(LibTorch::LibTorch INTERFACE LINKER:--no-as-needed LINKER:--allow-shlib-undefined)
endif()
