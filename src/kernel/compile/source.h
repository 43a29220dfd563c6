/* Puts generated text and templates together, and compiles them. */
#ifndef DRS_KERNEL_SOURCE_H
#define DRS_KERNEL_SOURCE_H

#include "base/element.h"
#include "kernel/compile/compile.h"

/* The files of templates/, embedded by the build. */
extern const drs_source_file drs_templates[];
extern const int drs_template_count;

/* With `folder`, the source is also written there. Thread-safe. */
drs_status drs_source_compile(const char *main_template, const drs_source_file *generated, int generated_count,
                              const drs_device_traits *device, const char *folder, drs_image *out, drs_error *err);

/* Compiles and loads a template that depends on the precision alone. */
drs_status drs_source_load_plain(const char *main_template, drs_element real, drs_device *device, const char *folder,
                                 drs_module **out, drs_error *err);

#endif
