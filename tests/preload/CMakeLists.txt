# Libraries that tests preload into the unmodified binaries.
add_library(planted_faults MODULE planting.cc faults.cc deep_faults.cc family_faults.cc generic_faults.cc cuda_arithmetic.cc)
target_link_libraries(planted_faults PRIVATE LibTorch::LibTorch)
opdrift_precompile(planted_faults <ATen/core/Tensor.h> <ATen/core/ivalue.h>)

# A CUDA build has its own kernels and hooks in the places that the simulation takes.
if(NOT EXISTS "${LibTorch_ROOT}/lib/libtorch_cuda.so")
  add_library(simulated_cuda MODULE simulated_cuda.cc simulated_cupti.cc)
  target_link_libraries(simulated_cuda PRIVATE LibTorch::LibTorch opdrift_cupti_headers)
endif()

add_library(instrumented MODULE instrumented.cc)
target_link_libraries(instrumented PRIVATE LibTorch::LibTorch)
target_compile_options(instrumented PRIVATE -fsanitize=fuzzer-no-link)

add_library(other_release MODULE other_release.cc)
target_link_libraries(other_release PRIVATE LibTorch::LibTorch)

# python/toy_device.py loads it.
add_library(private_device MODULE private_device.cc)
target_link_libraries(private_device PRIVATE LibTorch::LibTorch)
