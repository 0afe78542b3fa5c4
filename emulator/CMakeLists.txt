# The runtime knows nothing of PyTorch, so the tests can run kernels of our own on it.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cc)
add_library(opdrift_emulator_runtime OBJECT EXCLUDE_FROM_ALL ${runtime_sources})
# It switches stacks, which a sanitizer of the whole build could not follow.
string(REGEX REPLACE "-f(no-)?sanitize[^ ]*" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
set(plain_flags -fvisibility=hidden -fvisibility-inlines-hidden -fcf-protection=none)
target_compile_options(opdrift_emulator_runtime PRIVATE ${plain_flags} -O2)

# How any kernel is compiled.
add_library(opdrift_kernel_flags INTERFACE)
target_compile_options(opdrift_kernel_flags INTERFACE ${plain_flags} -O1 -gline-tables-only
  # As nvcc does: fuse multiplications with additions, let integers wrap and casts saturate.
  -mfma -mf16c -ffp-contract=fast -fwrapv -fno-strict-aliasing -fno-strict-float-cast-overflow
  # A call before each access. See runtime/access.cc.
  -fsanitize=thread -fno-sanitize-thread-func-entry-exit -fno-sanitize-thread-atomics
  "SHELL:-mllvm -tsan-instrument-read-before-write")

# The toolkit's file names all lead to our own headers.
set(forwarders "${PROJECT_BINARY_DIR}/emulator/include")
function(opdrift_forward header)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${forwarders}/${name}" CONTENT "#include \"emulator/cuda/${header}\"\n")
  endforeach()
endfunction()
opdrift_forward(cuda.h cuda.h cuda_runtime.h cuda_runtime_api.h cuda_fp16.h cuda_bf16.h cublas_v2.h
  cublasLt.h cusparse.h cusolverDn.h cusolver_common.h
  # A CUDA build generates this one, with nothing that we need.
  c10/cuda/impl/cuda_cmake_macros.h)
opdrift_forward(curand.h curand.h curand_kernel.h curand_philox4x32_x.h)
opdrift_forward(cub.h cub/cub.cuh cub/version.cuh)
opdrift_forward(thrust.h thrust/complex.h thrust/functional.h thrust/pair.h thrust/swap.h thrust/tuple.h
  thrust/iterator/counting_iterator.h thrust/iterator/reverse_iterator.h)

if(OPDRIFT_EMULATED_CUDA)
  add_subdirectory(torch "${torch_tree}/emulated_cuda")
endif()
