# Copies every library that the wheel's programs need, but the C library, and makes them look there.

set(package "${CMAKE_INSTALL_PREFIX}/opdrift")
file(GLOB programs "${package}/bin/*")
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${programs} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^(ld-linux|lib(c|dl|m|pthread|resolv|rt|util)\\.so)")
foreach(library IN LISTS libraries)
  # A wheel cannot hold a link.
  cmake_path(GET library FILENAME name)
  file(REAL_PATH "${library}" real)
  file(COPY_FILE "${real}" "${package}/lib/${name}")
endforeach()
foreach(program IN LISTS programs)
  file(RPATH_SET FILE "${program}" NEW_RPATH "$ORIGIN/../lib")
endforeach()
file(RPATH_REMOVE FILE "${package}/lib/libopdrift_kernel.so")
