add_executable(bare_libtorch EXCLUDE_FROM_ALL bare_libtorch.cc)
# With the same operator new as fuzz_ops, so that the two differ only in our own work.
target_link_libraries(bare_libtorch PRIVATE opdrift_torch LibTorch::LibTorch opdrift_fast_new)
