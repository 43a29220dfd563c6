drs_add_module(drs_model)
target_compile_options(drs_reference PRIVATE $<$<CONFIG:Release>:-O3>) # vectorises the loops over a row
