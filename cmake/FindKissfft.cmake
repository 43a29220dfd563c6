# KISS FFT's C++ header, which needs no library. Defines the target Kissfft::Kissfft.
find_path(Kissfft_INCLUDE_DIR kissfft/kissfft.hh)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Kissfft REQUIRED_VARS Kissfft_INCLUDE_DIR)
if(Kissfft_FOUND AND NOT TARGET Kissfft::Kissfft)
    add_library(Kissfft::Kissfft INTERFACE IMPORTED)
    target_include_directories(Kissfft::Kissfft INTERFACE ${Kissfft_INCLUDE_DIR})
endif()
