pkg_check_modules(INIH REQUIRED IMPORTED_TARGET inih)
drs_add_module(drs_kernel drs_model PkgConfig::INIH)
