# Finds cuda.h and nvrtc.h. The libraries are loaded at run time, so nothing is linked and nvcc is not needed.
# Sets CudaHeaders_FOUND, CudaHeaders_INCLUDE_DIR, CudaHeaders_VERSION and CudaHeaders_ROOT_DIR.
find_program(CudaHeaders_NVCC nvcc)
if(CudaHeaders_NVCC)
    get_filename_component(nvcc_root "${CudaHeaders_NVCC}/../.." ABSOLUTE)
endif()
find_path(CudaHeaders_INCLUDE_DIR nvrtc.h
    HINTS ${CUDAToolkit_ROOT} ENV CUDA_HOME ENV CUDA_PATH ${nvcc_root}
    PATHS /usr/local/cuda /opt/cuda
    PATH_SUFFIXES include)

if(EXISTS "${CudaHeaders_INCLUDE_DIR}/cuda.h")
    file(STRINGS "${CudaHeaders_INCLUDE_DIR}/cuda.h" definition REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" number "${definition}")
    math(EXPR major "${number} / 1000")
    math(EXPR minor "${number} % 1000 / 10")
    set(CudaHeaders_VERSION ${major}.${minor})
    get_filename_component(CudaHeaders_ROOT_DIR "${CudaHeaders_INCLUDE_DIR}" DIRECTORY)
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(CudaHeaders
    REQUIRED_VARS CudaHeaders_INCLUDE_DIR CudaHeaders_ROOT_DIR
    VERSION_VAR CudaHeaders_VERSION)
