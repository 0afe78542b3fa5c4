# Tests spend their time in the libraries, so compiling them fast matters more.
add_compile_options(-O1)

if(NOT LibTorch_CXX11_ABI)
  message(WARNING "The tests are left out: prebuilt GoogleTest needs libstdc++'s new ABI, and this LibTorch has the old one.")
  return()
endif()

find_package(GTest REQUIRED)
find_program(OPDRIFT_PYTEST NAMES pytest pytest-3 REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit_tests ${unit_sources})
target_link_libraries(unit_tests PRIVATE opdrift_report GTest::gtest_main)
target_compile_definitions(unit_tests PRIVATE OPDRIFT_SOURCE="${PROJECT_SOURCE_DIR}")
opdrift_precompile(unit_tests <gtest/gtest.h> <nlohmann/json.hpp>)
add_test(NAME unit COMMAND unit_tests --gtest_brief=1)
# Wider instructions bring other kernels, with faults of their own. The tests are about our code,
# and should say the same on every machine.
set(same_kernels "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  set(same_kernels ATEN_CPU_CAPABILITY=avx2 ONEDNN_MAX_CPU_ISA=AVX2 MKL_ENABLE_INSTRUCTIONS=AVX2)
endif()
set_tests_properties(unit PROPERTIES ENVIRONMENT "${same_kernels}")

add_executable(extension_tests extension/operators_test.cc)
target_link_libraries(extension_tests PRIVATE opdrift_engine opdrift_emit GTest::gtest_main)
target_compile_definitions(extension_tests PRIVATE OPDRIFT_SOURCE="${PROJECT_SOURCE_DIR}")
add_test(NAME extension COMMAND extension_tests --gtest_brief=1)

add_executable(emit_samples tools/emit_samples.cc)
target_link_libraries(emit_samples PRIVATE opdrift_report)

add_executable(check_without_libtorch tools/check_without_libtorch.cc)
target_link_libraries(check_without_libtorch PRIVATE opdrift_engine)
set_target_properties(check_without_libtorch PROPERTIES WITHOUT_LIBTORCH ON)

if(TARGET opdrift_emulator_runtime)
  add_subdirectory(emulator)
endif()
add_subdirectory(preload "${torch_tree}/preload")

file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS cli_tests)
  get_filename_component(name "${file}" NAME_WE)
  string(REPLACE "test_" "cli." name "${name}")
  add_test(NAME ${name} COMMAND "${OPDRIFT_PYTEST}" -q -rs -p no:cacheprovider "${file}")
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "OPDRIFT_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};OPDRIFT_TREE=${PROJECT_BINARY_DIR};CPACK=${CMAKE_CPACK_COMMAND};CXX=${CMAKE_CXX_COMPILER};PYTHONDONTWRITEBYTECODE=1;${same_kernels}")
endforeach()
# These test the installed wheel, each in an environment of its own.
file(GLOB wheel_tests CONFIGURE_DEPENDS wheel/test_*.py)
foreach(file IN LISTS wheel_tests)
  get_filename_component(name "${file}" NAME_WE)
  string(REPLACE "test_" "wheel." name "${name}")
  add_test(NAME ${name} COMMAND "${PROJECT_SOURCE_DIR}/scripts/with_wheel.sh" -m pytest -q -rs -p no:cacheprovider "${file}")
  set_tests_properties(${name} PROPERTIES COST 2 SKIP_RETURN_CODE 77
    ENVIRONMENT "OPDRIFT_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};OPDRIFT_CLANG=${CMAKE_CXX_COMPILER};PYTHONDONTWRITEBYTECODE=1;${same_kernels}")
endforeach()
# It builds in this tree, for another LibTorch.
set_tests_properties(cli.emulated_cuda PROPERTIES RUN_SERIAL ON TIMEOUT 3600)
# The longest start first, so that the others fill in beside them.
set_tests_properties(cli.compilers cli.planted PROPERTIES COST 3)
set_tests_properties(cli.backend_file cli.worker cli.reports PROPERTIES COST 2)
set_tests_properties(cli.campaign cli.tool PROPERTIES COST 1)
