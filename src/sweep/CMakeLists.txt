pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
drs_add_module(drs_plan drs_comm drs_store drs_device PkgConfig::JANSSON PkgConfig::XXHASH)
