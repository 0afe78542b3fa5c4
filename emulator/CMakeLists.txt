# The runtime knows nothing of PyTorch, so the tests can run kernels of our own on it.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cc)
add_library(opdrift_emulator_runtime OBJECT EXCLUDE_FROM_ALL ${runtime_sources})
# It switches stacks, which a sanitizer of the whole build could not follow.
string(REGEX REPLACE "-f(no-)?sanitize[^ ]*" "" CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS}")
set(plain_flags -fvisibility=hidden -fvisibility-inlines-hidden -fcf-protection=none)
target_compile_options(opdrift_emulator_runtime PRIVATE ${plain_flags} -O2)

# How any kernel is compiled.
add_library(opdrift_kernel_flags INTERFACE)
set(kernel_flags ${plain_flags} -O1 -gline-tables-only
  # As nvcc does: fuse multiplications with additions, let integers wrap and casts saturate.
  -mfma -mf16c -ffp-contract=fast -fwrapv -fno-strict-aliasing -fno-strict-float-cast-overflow
  # A call before each access. See runtime/access.cc.
  -fsanitize=thread -fno-sanitize-thread-func-entry-exit -fno-sanitize-thread-atomics
  "SHELL:-mllvm -tsan-instrument-read-before-write")
target_compile_options(opdrift_kernel_flags INTERFACE ${kernel_flags})

# The toolkit's file names all lead to our own headers.
set(forwarders "${PROJECT_BINARY_DIR}/emulator/include")
function(opdrift_forward header)
  foreach(name IN LISTS ARGN)
    file(CONFIGURE OUTPUT "${forwarders}/${name}" CONTENT "#include \"emulator/${header}\"\n")
  endforeach()
endfunction()
opdrift_forward(cuda/cuda.h cuda.h cuda_runtime.h cuda_runtime_api.h cuda_fp16.h cuda_bf16.h cublas_v2.h
  cublasLt.h cusparse.h cusolverDn.h cusolver_common.h
  # A CUDA build generates this one, with nothing that we need.
  c10/cuda/impl/cuda_cmake_macros.h)
opdrift_forward(cuda/curand.h curand.h curand_kernel.h curand_philox4x32_x.h)
opdrift_forward(cuda/cub.h cub/cub.cuh cub/version.cuh)
opdrift_forward(cuda/thrust.h thrust/complex.h thrust/functional.h thrust/pair.h thrust/swap.h thrust/tuple.h
  thrust/iterator/counting_iterator.h thrust/iterator/reverse_iterator.h)

# So do those of PyTorch's CUDA context, for a user's extension.
set(context_headers ATen/cuda/CUDAContext.h ATen/cuda/Exceptions.h c10/cuda/CUDAException.h c10/cuda/CUDAGuard.h
  c10/cuda/CUDAStream.h device_launch_parameters.h)
list(TRANSFORM context_headers PREPEND extension/)
opdrift_forward(extension/context.h ${context_headers})

# opdrift.load compiles these with the user's sources. The target is for the linters.
add_library(opdrift_extension_scope OBJECT EXCLUDE_FROM_ALL extension/scope.cc)
if(OPDRIFT_WHEEL)
  foreach(name plain_flags kernel_flags)
    list(JOIN ${name} " " words)
    string(REPLACE "SHELL:" "" words "${words}")
    file(CONFIGURE OUTPUT "${name}" CONTENT "${words}\n")
    install(FILES "${CMAKE_CURRENT_BINARY_DIR}/${name}" DESTINATION opdrift/emulator)
  endforeach()
  install(DIRECTORY cuda extension runtime "${forwarders}" DESTINATION opdrift/emulator)
  install(FILES emulator.h launch_site.h DESTINATION opdrift/emulator)
  install(FILES tools/translate.py DESTINATION opdrift/emulator/tools)
else()
  target_link_libraries(opdrift_extension_scope PRIVATE LibTorch::LibTorch)
endif()

if(OPDRIFT_EMULATED_CUDA)
  add_subdirectory(torch "${torch_tree}/emulated_cuda")
endif()
