# One library a folder. A new source file, and so a new operator, needs no entry here.
function(opdrift_library folder kind)
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_library(opdrift_${name} ${kind} ${sources})
  target_link_libraries(opdrift_${name} PUBLIC ${ARGN})
  opdrift_precompile(opdrift_${name})
endfunction()

opdrift_library(base STATIC)
opdrift_library(ir STATIC opdrift_base)
opdrift_library(numerics STATIC opdrift_ir)

opdrift_library(backends/cuda STATIC opdrift_ir ${CMAKE_DL_LIBS})
# Only the headers: CUPTI is loaded at run time, if it is there.
find_path(OPDRIFT_CUPTI_HEADERS cupti_callbacks.h HINTS ENV CUDA_HOME PATHS /usr/local/cuda
  PATH_SUFFIXES include extras/CUPTI/include)
find_path(OPDRIFT_CUDA_HEADERS cuda.h HINTS "${OPDRIFT_CUPTI_HEADERS}" "${OPDRIFT_CUPTI_HEADERS}/../../../include")
add_library(opdrift_cupti_headers INTERFACE)
if(OPDRIFT_CUPTI_HEADERS AND OPDRIFT_CUDA_HEADERS)
  target_compile_options(opdrift_cupti_headers INTERFACE "-idirafter${OPDRIFT_CUPTI_HEADERS}" "-idirafter${OPDRIFT_CUDA_HEADERS}")
  target_compile_definitions(opdrift_cupti_headers INTERFACE OPDRIFT_HAS_CUPTI)
endif()
target_link_libraries(opdrift_cuda PRIVATE opdrift_cupti_headers)
if(OPDRIFT_PORTABLE)
  set(places OPDRIFT_LIBRARY_FOLDER="${OPDRIFT_PORTABLE_FOLDER}" OPDRIFT_ADDR2LINE="addr2line" OPDRIFT_READELF="readelf")
else()
  # Not CMAKE_READELF, which may be LLVM's and cannot list a line table.
  find_program(OPDRIFT_READELF readelf)
  set(places OPDRIFT_LIBRARY_FOLDER="../lib" OPDRIFT_ADDR2LINE="${CMAKE_ADDR2LINE}" OPDRIFT_READELF="${OPDRIFT_READELF}")
endif()
target_compile_definitions(opdrift_cuda PRIVATE ${places})

# Operators register themselves, so nothing refers to them and a static library would lose them.
opdrift_library(ops OBJECT opdrift_numerics)
target_link_libraries(opdrift_ops PRIVATE Eigen3::Eigen INTERFACE $<TARGET_OBJECTS:opdrift_ops>)

opdrift_embed(opdrift_ops constraintsText "${CMAKE_CURRENT_SOURCE_DIR}/ops/generic/constraints.txt")

opdrift_library(graph STATIC opdrift_ops)
opdrift_library(generate STATIC opdrift_graph)
opdrift_library(reference STATIC opdrift_graph)
opdrift_library(reduce STATIC opdrift_reference)
opdrift_library(lower STATIC opdrift_graph)
opdrift_library(emit STATIC opdrift_lower)
opdrift_embed(opdrift_emit crossChecksSource "${PROJECT_SOURCE_DIR}/python/opdrift/cross_checks.py")

opdrift_library(backends/python STATIC opdrift_lower nlohmann_json::nlohmann_json)
opdrift_precompile(opdrift_python <nlohmann/json.hpp>)
set(python "${PROJECT_SOURCE_DIR}/python")
file(GLOB python_sources CONFIGURE_DEPENDS RELATIVE "${python}"
  "${python}/opdrift/backends/*.py" "${python}/opdrift/to_onnx/*.py" "${python}/opdrift/worker/*.py")
foreach(name __init__ cross_checks errors interpreted_inductor triton_interpreter)
  list(APPEND python_sources "opdrift/${name}.py")
endforeach()
# A fault that backends share goes under the earliest, so these keep their order.
foreach(name command onnxruntime inductor_triton compile_dynamic compile torchscript torch)
  list(PREPEND python_sources "opdrift/backends/${name}.py")
endforeach()
list(REMOVE_DUPLICATES python_sources)
opdrift_embed_files(opdrift_python pythonSources "${python}" ${python_sources})

# A program links this or opdrift_torch.
add_library(opdrift_no_torch STATIC backends/no_libtorch.cc)
target_link_libraries(opdrift_no_torch PUBLIC opdrift_graph)
