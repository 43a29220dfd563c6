/* Where the libraries of a CUDA toolkit may lie. Only in a build with CUDA. */
#ifndef DRS_DEVICE_TOOLKIT_H
#define DRS_DEVICE_TOOLKIT_H

/* Every name under which libNAME.so.VERSION may load, the preferred first, separated by colons. Release with free(). */
char *drs_toolkit_libraries(const char *name, int version);

#endif
