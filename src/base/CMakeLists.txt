drs_add_module(m)
