cmake_minimum_required(VERSION 3.21)
project(pufast LANGUAGES CXX)

option(PUFAST_WERROR "Treat compiler warnings as errors" OFF)
option(PUFAST_TEST_WIDE "Add the 512-bit code built from baseline instructions, for tests" OFF)
option(PUFAST_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PUFAST_AVX "On x86-64, add the AVX2 and AVX-512 code" ON)
set(PUFAST_CUDA AUTO CACHE STRING "Build the CUDA kernels: ON, OFF, or AUTO for when nvcc works")
string(TOUPPER "${PUFAST_CUDA}" PUFAST_CUDA)
if(NOT PUFAST_CUDA MATCHES "^(AUTO|ON|OFF|TRUE|FALSE|1|0)$")
  message(FATAL_ERROR "PUFAST_CUDA is '${PUFAST_CUDA}'. Set it to AUTO, ON or OFF.")
endif()

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "pufast uses GNU vector extensions: build it with GCC or Clang.")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
# Link-time optimisation could move one instruction set's code into another's.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_library(pufast_options INTERFACE)
target_include_directories(pufast_options INTERFACE cpp)
target_compile_options(pufast_options INTERFACE
  -Wall -Wextra -Wshadow $<$<BOOL:${PUFAST_WERROR}>:-Werror>
  -ffp-contract=fast -fno-math-errno -fno-trapping-math)
if(PUFAST_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(pufast_options INTERFACE ${sanitizers} -g1)
  target_link_options(pufast_options INTERFACE ${sanitizers})
endif()

file(GLOB simd_sources CONFIGURE_DEPENDS cpp/simd/*.cpp)
file(GLOB common_sources CONFIGURE_DEPENDS cpp/*.cpp)
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${common_sources} ${binding_sources})
# One translation unit for the bindings, which parses pybind11 once.
set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP bindings)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
if(PUFAST_SANITIZE)
  target_compile_options(_core PRIVATE -O0)  # the loops are in cpp/simd, and this builds faster
endif()
target_link_libraries(_core PRIVATE pufast_options Threads::Threads)

# Compiles cpp/simd once more, in the namespace `name`, with vectors of `bytes` bytes.
function(pufast_add_isa name bytes)
  add_library(pufast_${name} STATIC ${simd_sources})
  target_compile_definitions(pufast_${name} PRIVATE PUFAST_ISA=${name} PUFAST_VECTOR_BYTES=${bytes})
  target_compile_options(pufast_${name} PRIVATE -Wno-psabi ${ARGN})
  target_link_libraries(pufast_${name} PRIVATE pufast_options)
  string(TOUPPER ${name} upper)
  target_compile_definitions(pufast_options INTERFACE PUFAST_HAS_${upper})
  target_link_libraries(_core PRIVATE pufast_${name})
endfunction()

# Oldest instructions first: of several copies of a standard-library template, the linker keeps
# the first, which every later caller can then run.
pufast_add_isa(baseline 16)
if(PUFAST_TEST_WIDE)
  pufast_add_isa(wide 64 -O1)
endif()
if(PUFAST_AVX AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64"
   AND NOT CMAKE_OSX_ARCHITECTURES MATCHES "arm64")
  pufast_add_isa(avx2 32 -mavx2 -mfma -mbmi -mpopcnt)
  pufast_add_isa(avx512 64 -mavx512f -mavx512dq -mavx512bw -mavx512vl -mfma -mbmi -mpopcnt)
endif()

install(TARGETS _core LIBRARY DESTINATION pufast)

if(PUFAST_CUDA)
  add_subdirectory(cuda)
endif()
