# The module pufast._cuda, built when PUFAST_CUDA allows it and a working nvcc is found.

# Finds an nvcc that can build this for the wanted architectures, or sets `problem` to why not.
# CMake's own search is not tried first, because its failures cannot be recovered from.
function(pufast_find_nvcc)
  if(CMAKE_CUDA_COMPILER)
    set(nvcc "${CMAKE_CUDA_COMPILER}")
  elseif(DEFINED ENV{CUDACXX})
    set(nvcc "$ENV{CUDACXX}")
  else()
    find_program(nvcc nvcc HINTS ENV CUDA_PATH ENV CUDA_HOME PATHS /usr/local/cuda
                 PATH_SUFFIXES bin NO_CACHE)
  endif()
  if(NOT nvcc)
    set(problem "nvcc was not found" PARENT_SCOPE)
    return()
  endif()
  if(NOT CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
    set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
  endif()

  # A project of its own finds out, by building one real file of ours.
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/probe")
  file(REMOVE_RECURSE "${folder}")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_SOURCE_DIR}/probe" -B "${folder}"
            -G "${CMAKE_GENERATOR}" "-DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}"
            "-DCMAKE_CUDA_COMPILER=${nvcc}" "-DCMAKE_CUDA_FLAGS=${CMAKE_CUDA_FLAGS}"
            "-DCMAKE_CUDA_HOST_COMPILER=${CMAKE_CUDA_HOST_COMPILER}"
            "-DCMAKE_CUDA_ARCHITECTURES=${CMAKE_CUDA_ARCHITECTURES}"
    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log TIMEOUT 300)
  if(NOT failed)
    execute_process(COMMAND "${CMAKE_COMMAND}" --build "${folder}"
                    RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log TIMEOUT 300)
  endif()
  if(failed)
    set(problem "${nvcc} cannot build for architectures ${CMAKE_CUDA_ARCHITECTURES}:\n${log}"
        PARENT_SCOPE)
    return()
  endif()
  set(CMAKE_CUDA_COMPILER "${nvcc}" CACHE FILEPATH "The CUDA compiler")
  set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CUDA_HOST_COMPILER}" CACHE FILEPATH "nvcc's C++ compiler")
endfunction()

# Sets `architectures` to those of this machine's GPUs, or to 75 if it shows none. The PTX that goes
# with each lets the driver of any later GPU compile the kernels when they are first used.
function(pufast_default_architectures)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  RESULT_VARIABLE failed OUTPUT_VARIABLE found ERROR_QUIET TIMEOUT 20)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  if(failed OR NOT found)
    set(found 75)
  endif()
  list(TRANSFORM found REPLACE "\\." "")
  list(REMOVE_DUPLICATES found)
  set(architectures "${found}" PARENT_SCOPE)
endfunction()

if(NOT CMAKE_CUDA_ARCHITECTURES)
  if(DEFINED ENV{CUDAARCHS})
    set(architectures "$ENV{CUDAARCHS}")
  else()
    pufast_default_architectures()
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${architectures}")
endif()

set(problem "")
pufast_find_nvcc()
if(problem)
  if(NOT PUFAST_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "PUFAST_CUDA is ${PUFAST_CUDA}, but ${problem}\n"
                        "Set CUDACXX to the nvcc of CUDA 12 or later, or set PUFAST_CUDA to OFF.")
  endif()
  message(STATUS "Building pufast without CUDA: ${problem}")
  return()
endif()

enable_language(CUDA)
message(STATUS "Building pufast's CUDA kernels for architectures ${CMAKE_CUDA_ARCHITECTURES}")

file(GLOB kernel_sources CONFIGURE_DEPENDS *.cu)
add_library(pufast_cuda_kernels OBJECT ${kernel_sources})
set_target_properties(pufast_cuda_kernels PROPERTIES
  CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON CUDA_VISIBILITY_PRESET hidden)
target_include_directories(pufast_cuda_kernels PUBLIC . ../cpp)
target_compile_options(pufast_cuda_kernels PRIVATE
  -Xcompiler=-Wall,-Wextra,-Wshadow -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
if(PUFAST_WERROR)
  target_compile_options(pufast_cuda_kernels PRIVATE
    --Werror=all-warnings -Xcompiler=-Werror -Xptxas=--warning-as-error)
endif()

file(GLOB binding_sources CONFIGURE_DEPENDS bindings/*.cpp)
pybind11_add_module(_cuda NO_EXTRAS ${binding_sources})
# The static runtime opens the driver on first use, so the module loads where there is none.
set_target_properties(_cuda PROPERTIES CUDA_RUNTIME_LIBRARY Static)
set_target_properties(_cuda PROPERTIES UNITY_BUILD ON)  # parses pybind11 once
string(REPLACE ";" ", " listed "${CMAKE_CUDA_ARCHITECTURES}")
target_compile_definitions(_cuda PRIVATE PUFAST_ARCHITECTURES="${listed}")
target_compile_options(_cuda PRIVATE
  -O1 -Wall -Wextra -Wshadow $<$<BOOL:${PUFAST_WERROR}>:-Werror>)
target_link_libraries(_cuda PRIVATE pufast_cuda_kernels)

install(TARGETS _cuda LIBRARY DESTINATION pufast)
