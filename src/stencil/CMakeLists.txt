pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash>=0.8)
drs_add_module(drs_base PkgConfig::XXHASH)
