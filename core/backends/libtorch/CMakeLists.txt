# The only code that sees LibTorch's headers.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(opdrift_torch STATIC ${sources})
# A LibTorch built with -fsanitize=fuzzer-no-link needs libFuzzer's hooks in every program. With
# any other, nothing is taken from that archive.
target_link_libraries(opdrift_torch PUBLIC opdrift_cuda opdrift_lower PRIVATE LibTorch::LibTorch "${OPDRIFT_FUZZER_HOOKS}")
# The headers of functorch include it.
target_link_libraries(opdrift_torch PRIVATE nlohmann_json::nlohmann_json)
target_compile_definitions(opdrift_torch PRIVATE OPDRIFT_TORCH_VERSION="${LibTorch_VERSION}")
# See release.cc.
foreach(space 3c10 2at 5torch 6caffe2)
  list(APPEND weakened "--weaken-symbol=_ZN${space}*" "--weaken-symbol=_ZNK${space}*" "--weaken-symbol=_ZT?N${space}*")
endforeach()
add_custom_command(TARGET opdrift_torch POST_BUILD VERBATIM
  COMMAND "${CMAKE_OBJCOPY}" --wildcard ${weakened} $<TARGET_FILE:opdrift_torch>)
opdrift_precompile(opdrift_torch <ATen/core/Tensor.h>)
