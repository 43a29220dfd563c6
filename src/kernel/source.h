/* Puts generated text and templates together, and compiles them. */
#ifndef DRS_KERNEL_SOURCE_H
#define DRS_KERNEL_SOURCE_H

#include "kernel/compile.h"
#include "kernel/design.h"
#include "kernel/kernels.h"

/* The files of templates/, embedded by the build. */
extern const drs_source_file drs_templates[];
extern const int drs_template_count;

/* With `folder`, the source is also written there. Both are thread-safe. */
drs_status drs_source_compile_design(const drs_design *design, const drs_device_traits *device,
                                     const drs_layout *layout, const char *folder, drs_image *out, drs_error *err);
drs_status drs_source_compile_utilities(drs_element real, const drs_device_traits *device, const char *folder,
                                        drs_image *out, drs_error *err);

/* The generated header of a design. Release with free(). */
char *drs_source_header(const drs_design *design, const drs_device_traits *device, const drs_layout *layout);

#endif
