# Small kernels of our own, translated and compiled as PyTorch's are.
find_package(Python3 3.9 REQUIRED)
set(translator "${PROJECT_SOURCE_DIR}/emulator/tools/translate.py")
file(GLOB kernel_files CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cu)
foreach(file IN LISTS kernel_files)
  add_custom_command(OUTPUT "${file}.cc" DEPENDS "${file}" "${translator}"
    COMMAND "${Python3_EXECUTABLE}" "${translator}" "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${file}.cc")
  list(APPEND translated "${CMAKE_CURRENT_BINARY_DIR}/${file}.cc")
endforeach()
add_library(test_kernels OBJECT ${translated})
target_link_libraries(test_kernels PRIVATE opdrift_kernel_flags GTest::gtest)

add_library(test_device OBJECT test_device.cc)
add_executable(emulator_tests $<TARGET_OBJECTS:opdrift_emulator_runtime> $<TARGET_OBJECTS:test_device>
  $<TARGET_OBJECTS:test_kernels>)
target_link_libraries(emulator_tests PRIVATE GTest::gtest_main)
add_test(NAME emulator COMMAND emulator_tests --gtest_brief=1)
