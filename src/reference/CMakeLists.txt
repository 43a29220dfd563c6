pkg_check_modules(SLEEF REQUIRED IMPORTED_TARGET sleef>=3.5)
drs_add_module(drs_model PkgConfig::SLEEF)
target_compile_options(drs_reference PRIVATE $<$<CONFIG:Release>:-O3>) # vectorises the loops over a row
