# For pip: takes the compiler and the libraries from where ./dev keeps them, installing what is missing.

if(NOT CMAKE_CXX_COMPILER)
  execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/../dev" toolchain
    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  set(CMAKE_CXX_COMPILER "${prefix}/bin/clang++" CACHE FILEPATH "")
  set(OPDRIFT_TOOLCHAIN "${prefix}" CACHE PATH "")
endif()
list(APPEND CMAKE_PREFIX_PATH ${OPDRIFT_TOOLCHAIN})
