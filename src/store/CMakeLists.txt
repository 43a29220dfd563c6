pkg_check_modules(URING REQUIRED IMPORTED_TARGET GLOBAL liburing)
drs_add_module(drs_base PkgConfig::URING)
