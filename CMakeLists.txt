cmake_minimum_required(VERSION 3.18)
project(drsolve VERSION 0.2.0 LANGUAGES C CXX DESCRIPTION "Stencil solver for GPUs and clusters, for grids larger than memory")

option(DRS_CUDA "Build the CUDA backend, if the CUDA toolkit is installed" ON)
option(DRS_WERROR "Treat compiler warnings as errors" OFF)
option(DRS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(DRS_TESTS "Build the tests, if cmocka is installed" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_FLAGS_RELEASE "-O2") # assertions stay on
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_LINKER_PREFERENCE_PROPAGATES OFF) # one file is C++, but the C compiler and its flags do the linking
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Contraction would change the bits of the interpreter and of folded constants.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off $<$<BOOL:${DRS_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(DRS_SANITIZE)
    add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=address,undefined)
endif()

# The library of the current folder of src/, and what it links to.
function(drs_add_module)
    get_filename_component(name ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
    add_library(drs_${name} STATIC ${sources})
    target_include_directories(drs_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_link_libraries(drs_${name} PUBLIC ${ARGN})
    set_target_properties(drs_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden
                                                 CXX_VISIBILITY_PRESET hidden)
endfunction()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
if(DRS_CUDA)
    find_package(CudaHeaders 12.1)
endif()
if(NOT DRS_CUDA)
    message(STATUS "DRS_CUDA is off: building the CPU backends only")
elseif(NOT CudaHeaders_FOUND)
    message(STATUS "No CUDA toolkit of version 12.1 or later was found (set CUDA_HOME): building the CPU backends only")
endif()

# Each folder may use only those before it, which scripts/check-layers checks.
foreach(module base stencil model reference comm store device kernel plan task column exchange spectrum sweep io run cli)
    add_subdirectory(src/${module})
endforeach()
add_subdirectory(packaging)

if(DRS_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
