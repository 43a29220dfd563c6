/* A plane of one field as a PNG figure, with a title, axes and a colour bar. */
#ifndef DRS_IO_PICTURE_PICTURE_H
#define DRS_IO_PICTURE_PICTURE_H

#include "model/problem.h"

/* Reads the packed values of the output's region from the file `values_path`. Sets errno on failure. */
bool drs_picture_draw(const drs_problem *problem, const drs_output *output, int64_t step, const char *values_path,
                      const char *path);

/* False if the picture in that file says that it shows another quantity or other cells. */
bool drs_picture_means_the_same(const char *path, const drs_output *output);

/* The memory that drawing it takes. */
int64_t drs_picture_bytes(const drs_problem *problem, const drs_output *output);

#endif
