# What the wheel holds besides python/opdrift.

install(TARGETS fuzz_ops opdrift DESTINATION opdrift/bin)
install(TARGETS opdrift_kernel DESTINATION opdrift/lib)
install(SCRIPT cmake/BundleLibraries.cmake)
