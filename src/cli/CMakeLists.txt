file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(drsolve ${sources})
target_link_libraries(drsolve PRIVATE libdrsolve drs_base)
target_link_options(drsolve PRIVATE LINKER:--as-needed)
set_target_properties(drsolve PROPERTIES BUILD_RPATH $ORIGIN) # so that a copy finds the library beside it
