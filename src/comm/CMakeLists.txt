find_package(MPI REQUIRED COMPONENTS C)
drs_add_module(drs_base MPI::MPI_C)
