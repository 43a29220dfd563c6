# Stand-ins for libcuda, libnvrtc and libcufft, with which the unmodified command runs its CUDA backend on the CPU.
# See docs/testing.md.
function(add_stand_in name version)
    add_library(shim_${name} SHARED ${ARGN})
    set_target_properties(shim_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
    target_include_directories(shim_${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
    target_include_directories(shim_${name} SYSTEM PRIVATE ${CudaHeaders_INCLUDE_DIR})
    target_link_libraries(shim_${name} ${CMAKE_DL_LIBS})
    # The sanitizers and the hardware's shadow stack cannot follow a switch of stacks.
    target_compile_options(shim_${name} PRIVATE -fno-sanitize=all -fcf-protection=none -g)
    target_link_options(shim_${name} PRIVATE -fno-sanitize=all -Wl,-Bsymbolic-functions -Wl,--no-undefined)
endfunction()

set(base ${PROJECT_SOURCE_DIR}/src/base)
add_stand_in(cuda 1 driver.c launch.c memory.c block.c)
add_stand_in(cufft 12 cufft.c)
target_link_libraries(shim_cufft shim_cuda m)
add_stand_in(nvrtc 13 nvrtc.c ${base}/child.c ${base}/error.c ${base}/guard.c ${base}/host_files.c ${base}/memory.c)
target_compile_definitions(shim_nvrtc PRIVATE SHIM_HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/headers"
                                              SHIM_DRIVER="$<TARGET_FILE:shim_cuda>")

# Cached images are keyed by the compiler's version, so that follows whatever shapes them here.
file(GLOB shaping headers/* nvrtc.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${shaping})
set(digest "")
foreach(path ${shaping})
    file(READ ${path} text)
    string(MD5 digest "${digest}${text}")
endforeach()
string(SUBSTRING ${digest} 0 6 digest)
target_compile_definitions(shim_nvrtc PRIVATE SHIM_DIGEST=0x${digest})

add_custom_target(shim DEPENDS shim_cuda shim_cufft shim_nvrtc)
