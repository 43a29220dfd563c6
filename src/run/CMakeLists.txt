pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
drs_add_module(drs_io drs_sweep drs_plan drs_kernel drs_store drs_reference PkgConfig::JANSSON)
target_compile_definitions(drs_run PRIVATE DRS_VERSION="${PROJECT_VERSION}")
add_library(drsolve::drsolve ALIAS drs_run)
