# What fuzz_ops and opdrift share. It needs no LibTorch: a program that has the property
# WITHOUT_LIBTORCH gets none.
file(GLOB engine_sources CONFIGURE_DEPENDS engine/*.cc)
add_library(opdrift_engine STATIC ${engine_sources})
target_link_libraries(opdrift_engine
  PUBLIC opdrift_cuda opdrift_generate opdrift_oracles opdrift_reduce opdrift_python PRIVATE spdlog::spdlog_header_only
  INTERFACE "$<LINK_ONLY:$<IF:$<OR:$<BOOL:${OPDRIFT_WHEEL}>,$<BOOL:$<TARGET_PROPERTY:WITHOUT_LIBTORCH>>>,opdrift_no_torch,opdrift_torch>>")

# fmt 9, which Ubuntu 24.04's spdlog has, fails its own consteval check under clang 20 and later.
find_package(fmt QUIET)
if(fmt_VERSION AND fmt_VERSION VERSION_LESS 11)
  set_source_files_properties(engine/log.cc report/html.cc report/issue.cc PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS FMT_CONSTEVAL=)
endif()

# What opdrift.check loads. It needs no LibTorch, and shares no C++ library with its process.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernel/*.cc)
add_library(opdrift_kernel MODULE ${kernel_sources})
target_link_libraries(opdrift_kernel PRIVATE opdrift_generate opdrift_lower opdrift_oracles)
target_link_options(opdrift_kernel PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/kernel/exports.map")

file(GLOB campaign_sources CONFIGURE_DEPENDS campaign/*.cc)
add_library(opdrift_campaign STATIC ${campaign_sources})
target_link_libraries(opdrift_campaign PUBLIC opdrift_engine)

file(GLOB report_sources CONFIGURE_DEPENDS report/*.cc)
add_library(opdrift_report STATIC ${report_sources})
target_link_libraries(opdrift_report PUBLIC opdrift_campaign opdrift_emit pugixml::pugixml PRIVATE spdlog::spdlog_header_only)
opdrift_embed(opdrift_report issueTemplate "${CMAKE_CURRENT_SOURCE_DIR}/report/templates/issue.md")
set(templates "${CMAKE_CURRENT_SOURCE_DIR}/report/templates")
file(GLOB page_templates CONFIGURE_DEPENDS RELATIVE "${templates}" "${templates}/*.html" "${templates}/page.*")
list(REMOVE_DUPLICATES page_templates)
opdrift_embed_files(opdrift_report pageTemplates "${templates}" ${page_templates})

file(GLOB target_sources CONFIGURE_DEPENDS target/*.cc)
add_executable(fuzz_ops ${target_sources})
target_link_libraries(fuzz_ops PRIVATE opdrift_campaign Threads::Threads)
if(OPDRIFT_FUZZING_ENGINE)
  target_link_libraries(fuzz_ops PRIVATE ${OPDRIFT_FUZZING_ENGINE})
  target_compile_definitions(fuzz_ops PRIVATE OPDRIFT_FOR_CLUSTERFUZZ)
else()
  # Only linked, not compiled in: coverage of our own parser and reference would guide nothing.
  # -fsanitize=fuzzer would also intercept every memcmp in LibTorch, to no use.
  target_link_options(fuzz_ops PRIVATE -fsanitize=fuzzer-no-link "LINKER:--whole-archive,${OPDRIFT_FUZZER},--no-whole-archive")
endif()
# ClusterFuzz can pass a target no option of ours.
if(OPDRIFT_PORTABLE AND OPDRIFT_EMULATED_CUDA)
  set_source_files_properties(target/command_line.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS OPDRIFT_DEFAULT_BACKENDS="cpu,cuda:emulated")
endif()
# For an instrumented library that is loaded at run time.
target_link_options(fuzz_ops PRIVATE "LINKER:--export-dynamic-symbol=__sanitizer_cov_*,--export-dynamic-symbol=__sancov_*")
# A program makes many small allocations. tcmalloc hands out the block that was freed last, which
# is still in the cache. AddressSanitizer needs an allocator of its own.
find_library(OPDRIFT_TCMALLOC tcmalloc_minimal)
if(OPDRIFT_TCMALLOC AND NOT OPDRIFT_PORTABLE AND NOT OPDRIFT_WHEEL AND NOT CMAKE_CXX_FLAGS MATCHES "sanitize=.*address")
  target_link_libraries(fuzz_ops PRIVATE "${OPDRIFT_TCMALLOC}")
endif()

file(GLOB tool_sources CONFIGURE_DEPENDS cli/*.cc triage/*.cc)
add_executable(opdrift ${tool_sources})
target_link_libraries(opdrift PRIVATE opdrift_report CLI11::CLI11)
foreach(target fuzz_ops opdrift)
  target_compile_definitions(${target} PRIVATE OPDRIFT_VERSION="${PROJECT_VERSION}")
endforeach()

# opdrift selftest runs the seeds wherever it is.
file(GLOB seeds CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/corpus/seeds/*.ops")
opdrift_embed(opdrift seedPrograms ${seeds})

# These wait for other processes most of the time, and take long to compile at -O3.
foreach(target opdrift opdrift_report opdrift_emit)
  target_compile_options(${target} PRIVATE -O1)
endforeach()

foreach(target opdrift_engine opdrift_kernel opdrift_campaign opdrift_report fuzz_ops opdrift)
  opdrift_precompile(${target} <chrono> <filesystem> <nlohmann/json.hpp>)
endforeach()

if(NOT OPDRIFT_WHEEL)
  install(TARGETS fuzz_ops opdrift)
  install(FILES cli/completion.bash DESTINATION share/bash-completion/completions RENAME opdrift)
endif()
