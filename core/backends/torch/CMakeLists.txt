# The only code that sees LibTorch's headers.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(opdrift_torch STATIC ${sources})
# A LibTorch built with -fsanitize=fuzzer-no-link needs libFuzzer's hooks in every program. With
# any other, nothing is taken from that archive.
target_link_libraries(opdrift_torch PUBLIC opdrift_ops PRIVATE LibTorch::LibTorch "${OPDRIFT_FUZZER_HOOKS}")
target_compile_definitions(opdrift_torch PRIVATE
  OPDRIFT_TORCH_VERSION="${LibTorch_VERSION}" OPDRIFT_TORCH_ROOT="${LibTorch_ROOT}")
opdrift_precompile(opdrift_torch <ATen/core/Tensor.h>)
