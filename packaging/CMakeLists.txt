# What `cmake --install` and `cpack` give. An installed tree may be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(built ${CMAKE_CURRENT_BINARY_DIR})
set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/drsolve)

# The dependencies are found where they were at the build, unless LIBRARY_PATH named their folder.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_property(TARGET drsolve PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib} ${CMAKE_INSTALL_RPATH})
set_property(TARGET drsolve libdrsolve PROPERTY INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS drsolve)
install(TARGETS libdrsolve EXPORT drsolve INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ../include/ TYPE INCLUDE)
install(DIRECTORY ../config ../examples ../jobs DESTINATION ${CMAKE_INSTALL_DATADIR}/drsolve USE_SOURCE_PERMISSIONS)
install(DIRECTORY ../docs/ TYPE DOC)
install(FILES ../LICENSE TYPE DOC RENAME copyright)
# Its header is compiled into the library, so its notice goes with that.
install(FILES ${Kissfft_INCLUDE_DIR}/../share/doc/libkissfft-dev/copyright TYPE DOC RENAME copyright-kissfft OPTIONAL)

install(EXPORT drsolve NAMESPACE drsolve:: FILE drsolve-config.cmake DESTINATION ${cmake_folder})
write_basic_package_version_file(drsolve-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${built}/drsolve-config-version.cmake DESTINATION ${cmake_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(drsolve.pc.in drsolve.pc @ONLY)
install(FILES ${built}/drsolve.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# The man page and the completion take their flags from the text of --help.
set(usage_file ${PROJECT_SOURCE_DIR}/src/cli/usage.txt)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${usage_file})
file(READ ${usage_file} usage)
string(REGEX MATCHALL "--[a-z]+" flags "${usage}")
list(REMOVE_DUPLICATES flags)
list(JOIN flags " " flags)
configure_file(completion.bash.in completion.bash @ONLY)
install(FILES ${built}/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME drsolve)

string(REGEX REPLACE "^Usage: ([^\n]*)\n" ".SH SYNOPSIS\n\\1\n.SH DESCRIPTION\n" sections "${usage}")
string(REPLACE "\nOptions:" ".SH OPTIONS" sections "${sections}")
string(REPLACE "\nExit status:" ".SH EXIT STATUS" sections "${sections}")
string(REGEX REPLACE "\n  ([^\n]*[^ \n])  +" "\n.TP\n.B \\1\n" sections "${sections}")
string(REPLACE "-" "\\-" sections "${sections}")
string(STRIP "${sections}" sections)
configure_file(drsolve.1.in drsolve.1 @ONLY)
install(FILES ${built}/drsolve.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The drsolve authors")
set(CPACK_PACKAGE_DESCRIPTION
    "Steps the stencil equations of a run file on NVIDIA GPUs or CPUs, on any\nnumber of MPI ranks, and streams grids that exceed memory from the host or\nan SSD. Holds the command, the C library and its header, and examples.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "gcc, libc6-dev, openmpi-bin") # CPU kernels are compiled at run time
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libnetcdf-mpi-19) # loaded at run time, for classic netCDF
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, python3-h5py")
if(CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
    include(CPack)
endif()
