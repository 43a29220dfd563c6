pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.0)
drs_add_module(m Threads::Threads PkgConfig::HWLOC)
