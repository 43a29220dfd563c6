/* What the host hands to the kernels of spectra. A line is the complex numbers of one kx and ky, along z. */
#ifndef DRS_TEMPLATES_SPECTRUM_PARAMETERS_H
#define DRS_TEMPLATES_SPECTRUM_PARAMETERS_H

enum {
    DRS_SHELL_THREADS = 256,
    DRS_SHELL_PLANES = 64 /* that a thread takes of a line at once, each with its mirror image */
};

/* Sorts planes of `lines` numbers into blocks, which each have `block_lines` of every plane. The rest gets zeros. */
typedef struct {
    const void *from;
    void *to;
    long long planes, lines, block_lines, blocks;
} drs_deal_launch;

/* Adds the squared magnitudes of a block to the shells, undivided. */
typedef struct {
    const void *block;
    long long pitch, first_line, lines;
    long long size[3];
    double scale[3]; /* the length of each axis's first wave vector, in shells */
    double *sums;    /* a row for a GPU, or for each thread of a CPU */
    long long shells;
    long long copies; /* of the shells in a GPU's shared memory: a power of two, or 0 */
} drs_shells_launch;

#endif
