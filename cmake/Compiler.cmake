# Settings for all of our own code.

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR "libFuzzer comes with clang: pass -DCMAKE_CXX_COMPILER=clang++, or use ./dev.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# The binaries find their libraries in the same way before and after they are installed.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH "${LibTorch_ROOT}/lib")
if(OPDRIFT_WHEEL)
  # Until BundleLibraries.cmake has run. Unlike the newer tag, this one serves the libraries too.
  set(CMAKE_INSTALL_RPATH "$ORIGIN/../lib")
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
  add_link_options(LINKER:--disable-new-dtags)
endif()
# A conda LibTorch brings a libstdc++. The process loads only one, which has to be the newer.
if(LibTorch_ROOT AND EXISTS "${LibTorch_ROOT}/lib/libstdc++.so.6")
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -print-file-name=libstdc++.so
    OUTPUT_VARIABLE ours OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH "${ours}" ours)
  file(REAL_PATH "${LibTorch_ROOT}/lib/libstdc++.so.6" theirs)
  string(REGEX MATCH "[0-9]+$" our_version "${ours}")
  string(REGEX MATCH "[0-9]+$" their_version "${theirs}")
  if(our_version GREATER their_version)
    cmake_path(GET ours PARENT_PATH our_folder)
    list(PREPEND CMAKE_INSTALL_RPATH "${our_folder}")
  endif()
endif()
if(OPDRIFT_PORTABLE)
  set(CMAKE_INSTALL_RPATH "$ORIGIN/${OPDRIFT_PORTABLE_FOLDER}")
  add_link_options(LINKER:--disable-new-dtags)
endif()

include_directories("${PROJECT_SOURCE_DIR}")
add_compile_definitions(_GLIBCXX_USE_CXX11_ABI=${LibTorch_CXX11_ABI})
# A fused multiply-add would change the values that a stored program's fill= stands for.
# Nothing reads errno after a maths function, and setting it keeps square roots out of vector code.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wno-missing-field-initializers)

# libFuzzer with and without its main(). Distributions name them in two ways.
function(opdrift_find_runtime variable name)
  foreach(file "libclang_rt.${name}.a" "libclang_rt.${name}-${CMAKE_SYSTEM_PROCESSOR}.a")
    execute_process(COMMAND "${CMAKE_CXX_COMPILER}" "-print-file-name=${file}"
      OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(IS_ABSOLUTE "${path}")
      set(${variable} "${path}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "This clang has no libFuzzer: install its runtime libraries (compiler-rt).")
endfunction()
opdrift_find_runtime(OPDRIFT_FUZZER fuzzer)
opdrift_find_runtime(OPDRIFT_FUZZER_HOOKS fuzzer_no_main)

# Parsing these again for every file would be most of a build.
function(opdrift_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <any> <cmath> <functional> <map> <memory> <optional> <span> <string> <variant> <vector> ${ARGN})
endfunction()

# Compiles the text of one or more files into TARGET as `std::string_view opdrift::NAME()`.
function(opdrift_embed target name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(text "")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" part)
    string(APPEND text "${part}")
  endforeach()
  file(CONFIGURE OUTPUT "${name}.cc" @ONLY CONTENT [[#include <string_view>
namespace opdrift {
std::string_view @name@() { return R"embedded(@text@)embedded"; }
}
]])
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
endfunction()

# The same for files under FOLDER that stay apart: NAME() gives pairs of a path and its text.
function(opdrift_embed_files target name folder)
  set(rows "")
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${folder}/${path}")
    file(READ "${folder}/${path}" text)
    string(APPEND rows "{\"${path}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  file(CONFIGURE OUTPUT "${name}.cc" @ONLY CONTENT [[#include <string_view>
#include <vector>
namespace opdrift {
using Files = std::vector<std::pair<std::string_view, std::string_view>>;
const Files& @name@() { static const Files files{@rows@}; return files; }
}
]])
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/${name}.cc")
endfunction()
