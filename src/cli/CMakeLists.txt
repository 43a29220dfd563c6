# The text of --help becomes a string.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS usage.txt)
file(READ usage.txt usage)
string(REPLACE "\n" "\\n" usage "${usage}")
file(CONFIGURE OUTPUT usage.c CONTENT "const char drs_usage[] = \"@usage@\";\n" @ONLY ESCAPE_QUOTES)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(drsolve ${sources} ${CMAKE_CURRENT_BINARY_DIR}/usage.c)
target_link_libraries(drsolve PRIVATE libdrsolve drs_comm)
target_link_options(drsolve PRIVATE LINKER:--as-needed)
# A copy of the command finds a copy of the library beside it.
set_target_properties(drsolve PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR} BUILD_RPATH $ORIGIN)
