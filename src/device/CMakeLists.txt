find_package(Kissfft REQUIRED)
drs_add_module(drs_base Kissfft::Kissfft ${CMAKE_DL_LIBS})
target_sources(drs_device PRIVATE fft/kiss.cpp)
# Else each complex product is tested for NaN.
set_source_files_properties(fft/kiss.cpp fft/line.c fft/cpu.c PROPERTIES COMPILE_OPTIONS -ffinite-math-only)
if(CudaHeaders_FOUND)
    target_include_directories(drs_device SYSTEM PUBLIC ${CudaHeaders_INCLUDE_DIR})
    target_compile_definitions(drs_device PUBLIC DRS_HAVE_CUDA DRS_CUDA_ROOT="${CudaHeaders_ROOT_DIR}")
endif()
