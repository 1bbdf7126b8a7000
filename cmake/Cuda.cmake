# Enables CUDA if there is a compiler: the one given, the system's, or that of NVIDIA's wheels.

if(NOT STOKER_CUDA)
  message(STATUS "Stoker: this is a CPU-ONLY build, because STOKER_CUDA is OFF")
  return()
endif()

# cuCtxRecordEvent, which fences batches, came with this release.
set(oldest_cuda 12.5)

function(stoker_is_recent_nvcc result candidate)
  execute_process(COMMAND ${candidate} --version OUTPUT_VARIABLE banner ERROR_QUIET)
  if(NOT banner MATCHES "release ([0-9]+\\.[0-9]+)" OR CMAKE_MATCH_1 VERSION_LESS oldest_cuda)
    message(STATUS "Stoker: passing over ${candidate}, which is not CUDA ${oldest_cuda} or later")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

if(NOT CMAKE_CUDA_COMPILER)
  set(wheel_folders "")
  if(Python_EXECUTABLE)
    execute_process(
      COMMAND ${Python_EXECUTABLE} -c
              "import sys; print(*(p + '/nvidia/cu13/bin' for p in sys.path if p), sep=';', end='')"
      OUTPUT_VARIABLE wheel_folders)
  endif()
  find_program(nvcc NAMES $ENV{CUDACXX} nvcc HINTS ${wheel_folders} ENV CUDA_HOME ENV CUDA_PATH
               PATHS /usr/local/cuda PATH_SUFFIXES bin VALIDATOR stoker_is_recent_nvcc NO_CACHE)
  if(nvcc)
    set(CMAKE_CUDA_COMPILER ${nvcc} CACHE FILEPATH "CUDA compiler" FORCE)
  elseif(STOKER_CUDA STREQUAL "AUTO")
    message(WARNING "Stoker: this is a CPU-ONLY build, because no nvcc of CUDA ${oldest_cuda} or "
                    "later was found")
    return()
  else()
    message(FATAL_ERROR "STOKER_CUDA is ON, but no nvcc of CUDA ${oldest_cuda} or later was found")
  endif()
endif()

# NVIDIA's wheels keep their libraries in lib/, where nvcc does not look.
file(REAL_PATH ${CMAKE_CUDA_COMPILER} nvcc_path)
cmake_path(GET nvcc_path PARENT_PATH cuda_bin)
cmake_path(GET cuda_bin PARENT_PATH cuda_root)
if(EXISTS ${cuda_root}/lib/libcudart_static.a)
  string(APPEND CMAKE_CUDA_FLAGS " -L${cuda_root}/lib")
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Turing to Hopper; the driver compiles the PTX for later GPUs.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 90)
endif()
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_RUNTIME_LIBRARY None)
enable_language(CUDA)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # Debian 12's does not know this flag of nvcc's.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  list(APPEND CMAKE_CUDA_COMPILE_FEATURES cuda_std_20)
endif()

# Static, so that a wheel needs only the driver, and loads where there is none.
find_library(cudart cudart_static HINTS ${cuda_root}/lib64 ${cuda_root}/lib
             ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} NO_CACHE REQUIRED)
add_library(stoker_cuda_runtime INTERFACE)
target_link_libraries(stoker_cuda_runtime INTERFACE ${cudart} ${CMAKE_DL_LIBS} rt)
target_include_directories(stoker_cuda_runtime SYSTEM INTERFACE
                           "$<BUILD_INTERFACE:${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}>")
message(STATUS "Stoker: building the CUDA back end with ${CMAKE_CUDA_COMPILER}")
