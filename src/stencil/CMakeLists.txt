pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
drs_add_module(drs_base PkgConfig::XXHASH)
