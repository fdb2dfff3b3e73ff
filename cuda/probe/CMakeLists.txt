# Builds if, and only if, this nvcc is fit to build the kernels.
cmake_minimum_required(VERSION 3.21)
project(pufast_probe LANGUAGES CUDA)

if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.0)
  message(FATAL_ERROR "This is CUDA ${CMAKE_CUDA_COMPILER_VERSION}, and 12.0 or later is needed.")
endif()

add_library(probe SHARED ../device.cu)
set_target_properties(probe PROPERTIES
  CUDA_STANDARD 17 CUDA_STANDARD_REQUIRED ON CUDA_RUNTIME_LIBRARY Static)
