# PyTorch's CUDA sources, compiled for the CPU into a library that opdrift loads.
if(NOT OPDRIFT_TORCH_SOURCE)
  message(FATAL_ERROR "Pass -DOPDRIFT_TORCH_SOURCE=<PyTorch's source>; './dev torch-source' fetches it.")
endif()
if(EXISTS "${LibTorch_ROOT}/lib/libtorch_cuda.so")
  message(FATAL_ERROR "The emulator needs a LibTorch without CUDA, and ${LibTorch_ROOT} has it.")
endif()
find_package(Python3 3.9 REQUIRED)
set(tools "${PROJECT_SOURCE_DIR}/emulator/tools")
set(translated "${CMAKE_CURRENT_BINARY_DIR}/src")

execute_process(
  COMMAND "${Python3_EXECUTABLE}" -B "${tools}/prepare.py" --source "${OPDRIFT_TORCH_SOURCE}"
    --libtorch "${LibTorch_ROOT}" --version "${LibTorch_VERSION}" --kernels "${OPDRIFT_EMULATED_CUDA}"
    --out "${CMAKE_CURRENT_BINARY_DIR}"
  OUTPUT_VARIABLE units ERROR_VARIABLE error RESULT_VARIABLE status)
if(NOT status EQUAL 0)
  message(FATAL_ERROR " ${error}")
endif()
file(STRINGS "${CMAKE_CURRENT_BINARY_DIR}/inputs" inputs ENCODING UTF-8)
file(GLOB scripts "${tools}/*.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs} ${scripts})

add_library(opdrift_emulated_headers INTERFACE)
target_include_directories(opdrift_emulated_headers SYSTEM INTERFACE
  overrides "${forwarders}" "${translated}" "${LibTorch_ROOT}/include")
target_compile_definitions(opdrift_emulated_headers INTERFACE NDEBUG AT_PER_OPERATOR_HEADERS)
# Later versions of clang mangle some templates unlike the GCC that built LibTorch.
if(CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 18)
  target_compile_options(opdrift_emulated_headers INTERFACE -fclang-abi-compat=17)
endif()

add_library(opdrift_kernels OBJECT ${units} blas.cc cub.cc)
set_source_files_properties(${units} PROPERTIES LANGUAGE CXX)
set_target_properties(opdrift_kernels PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS ON)
target_link_libraries(opdrift_kernels PRIVATE opdrift_emulated_headers opdrift_kernel_flags)
target_precompile_headers(opdrift_kernels PRIVATE prelude.h)
target_compile_options(opdrift_kernels PRIVATE -w -ferror-limit=5
  -Wno-c++11-narrowing -Wno-missing-template-arg-list-after-template-kw
  # Flags, as a byte that counts would wrap to zero for a block of 256 threads.
  -fsanitize-coverage=inline-bool-flag,pc-table,bb,no-prune)

# No kernel is in these. Registration is one long function, which is slow to optimise.
add_library(opdrift_emulated_host OBJECT device.cc entry.cc "${CMAKE_CURRENT_BINARY_DIR}/manifest.cc"
  "${translated}/ATen/native/cuda/RegisterCUDA.cpp")
target_link_libraries(opdrift_emulated_host PRIVATE opdrift_emulated_headers)
target_compile_options(opdrift_emulated_host PRIVATE ${plain_flags} -mf16c -O1)
set_source_files_properties("${translated}/ATen/native/cuda/RegisterCUDA.cpp" PROPERTIES COMPILE_OPTIONS "-O0;-w")

set(objects $<TARGET_OBJECTS:opdrift_kernels> $<TARGET_OBJECTS:opdrift_emulated_host>)
set(libraries "${LibTorch_ROOT}/lib/libtorch_cpu.so" "${LibTorch_ROOT}/lib/libc10.so")
add_custom_command(OUTPUT absent_functions.s COMMAND_EXPAND_LISTS VERBATIM
  COMMAND "${Python3_EXECUTABLE}" "${tools}/absent_functions.py" --nm "${CMAKE_NM}"
    --objects ${objects} --libraries ${libraries} --out absent_functions.s
  DEPENDS ${objects} "${tools}/absent_functions.py")
# The linker's driver assembles these.
set(assembly "${CMAKE_CURRENT_BINARY_DIR}/absent_functions.s" "${CMAKE_CURRENT_BINARY_DIR}/device_code.s")
set_source_files_properties(${assembly} PROPERTIES EXTERNAL_OBJECT ON)

# The linker keeps the first copy of an inline function, and the runtime's must not be instrumented.
add_library(opdrift_emulated_cuda MODULE $<TARGET_OBJECTS:opdrift_emulator_runtime> ${objects} ${assembly})
target_link_libraries(opdrift_emulated_cuda PRIVATE ${libraries})
target_link_options(opdrift_emulated_cuda PRIVATE -Wno-unused-command-line-argument LINKER:-z,now LINKER:--no-undefined
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
install(TARGETS opdrift_emulated_cuda LIBRARY DESTINATION lib)
