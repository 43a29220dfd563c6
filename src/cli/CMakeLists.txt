file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(drsolve ${sources})
target_link_libraries(drsolve PRIVATE drs_run)
