pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef>=3.5)
drs_add_module(drs_device drs_store drs_model PkgConfig::SLEEF PkgConfig::XXHASH Threads::Threads ${CMAKE_DL_LIBS})

# The templates are compiled at run time, so their text goes into the library.
file(GLOB templates CONFIGURE_DEPENDS templates/*)
list(APPEND templates ${PROJECT_SOURCE_DIR}/src/base/half.h)
list(JOIN templates "$<SEMICOLON>" template_list)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_templates.c)
add_custom_command(
    OUTPUT ${embedded}
    COMMAND ${CMAKE_COMMAND} "-DFILES=${template_list}" -DOUTPUT=${embedded}
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed_templates.cmake
    DEPENDS ${templates} embed_templates.cmake
    VERBATIM)
target_sources(drs_kernel PRIVATE ${embedded})
