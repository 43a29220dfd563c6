/* The file has a header, each summed field on the whole grid, and the lines. A kill may leave part of one, which its
 * checksum then shows. */
#include "io/cases/waiting.h"

#include "io/disk/checksum.h"
#include "io/disk/files.h"
#include "io/disk/write_queue.h"
#include "model/axes.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    HEADER_BYTES = 4096
};

typedef struct {
    uint64_t stamp;
    double objective;
    int64_t line_bytes;
    uint64_t checksum; /* of all else in the file */
} header;

static char *path_of(const drs_case_progress *progress, int row)
{
    return drs_format("%s.case_%d", progress->sums.problem->cases->checkpoint.file, row + 1);
}

static uint64_t stamp_of(const drs_case_progress *progress, int row)
{
    const drs_cases *cases = progress->sums.problem->cases;
    uint64_t stamp = progress->stamps[row] + (cases->table_file != NULL);
    for (int sum = 0; sum < cases->sum_count; sum++)
        stamp = XXH3_64bits_withSeed(cases->sums[sum], strlen(cases->sums[sum]), stamp);
    return stamp;
}

static int64_t real_bytes(const drs_sums *sums)
{
    return (int64_t)drs_element_bytes(sums->problem->grid.real);
}

/* Among all the values of the file. */
static int64_t first_value(const drs_sums *sums, int sum, const drs_sum_piece *piece)
{
    return sum * drs_grid_cells(&sums->problem->grid) + piece->first;
}

static int64_t lines_offset(const drs_sums *sums)
{
    return HEADER_BYTES + first_value(sums, sums->problem->cases->sum_count, &(drs_sum_piece){0}) * real_bytes(sums);
}

static uint64_t checksum_without_values(const header *head, const char *lines)
{
    return XXH3_64bits_withSeed(lines, (size_t)head->line_bytes, XXH3_64bits(head, offsetof(header, checksum)));
}

static drs_status create_file(const drs_sums *sums, const drs_queued_file *file, drs_error *err)
{
    const int fd = open(file->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || !drs_file_close(fd, ftruncate(fd, lines_offset(sums)) == 0))
        return drs_file_fail(file->path, err);
    drs_write_queue_forget(file);
    return DRS_OK;
}

/* Collective over the group, so it goes on reading after a failure. */
static drs_status write_values(const drs_sums *sums, const drs_comm *group, drs_queued_file *file,
                               drs_summand_reader *read, void *context, uint64_t *checksum, drs_error *err)
{
    const int64_t bytes = real_bytes(sums);
    void *values = drs_allocate((size_t)sums->most_cells, (size_t)bytes);
    drs_write_queue *queue = drs_write_queue_create();
    drs_status status = DRS_OK;
    for (int sum = 0; sum < sums->problem->cases->sum_count; sum++)
        for (int64_t first = 0; first < sums->piece_count; first += drs_comm_size(group)) {
            const drs_sum_piece piece = drs_sums_piece(sums, first + drs_comm_rank(group));
            const int64_t place = first_value(sums, sum, &piece);
            const drs_status own = read(context, sum, &piece.cells, values, err);
            status = own == DRS_OK ? status : own;
            *checksum += drs_checksum(values, (size_t)bytes, place, piece.count);
            drs_write_queue_acquire(queue, file);
            drs_write_queue_put(queue, HEADER_BYTES + place * bytes, values, piece.count * bytes);
            drs_write_queue_release(queue);
        }
    drs_write_queue_flush(queue, file);
    drs_write_queue_destroy(queue);
    free(values);
    errno = file->failure;
    return status != DRS_OK || (!file->failure && drs_file_sync(file->path)) ? status : drs_file_fail(file->path, err);
}

static drs_status finish_file(const drs_case_progress *progress, const char *path, const drs_waiting_case *kept,
                              uint64_t of_values, drs_error *err)
{
    header head = {stamp_of(progress, kept->row), kept->objective, (int64_t)strlen(kept->lines), 0};
    head.checksum = of_values + checksum_without_values(&head, kept->lines);
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    const bool is_written =
        fd >= 0 && drs_file_close(fd, drs_file_write(fd, kept->lines, head.line_bytes, lines_offset(&progress->sums)) &&
                                          drs_file_write(fd, &head, sizeof head, 0));
    return is_written && drs_file_sync(path) && drs_file_sync_folder_of(path) ? DRS_OK : drs_file_fail(path, err);
}

drs_status drs_waiting_write(const drs_case_progress *progress, const drs_comm *group, const drs_waiting_case *kept,
                             drs_summand_reader *read, void *context, drs_error *err)
{
    const bool is_root = drs_comm_rank(group) == 0;
    drs_queued_file file = {.path = path_of(progress, kept->row), .is_shared = drs_comm_size(group) > 1};
    uint64_t checksum = 0;
    drs_status status = drs_comm_agree(group, is_root ? create_file(&progress->sums, &file, err) : DRS_OK, err);
    if (status == DRS_OK)
        status = drs_comm_agree(group, write_values(&progress->sums, group, &file, read, context, &checksum, err), err);
    drs_comm_reduce_uint64(group, DRS_COMM_SUM, &checksum, 1);
    if (status == DRS_OK)
        status = drs_comm_agree(group, is_root ? finish_file(progress, file.path, kept, checksum, err) : DRS_OK, err);
    if (status != DRS_OK && is_root)
        unlink(file.path);
    free(file.path);
    return status;
}

/* Takes the file's checksum from that of its header and lines. */
static bool read_rest(const drs_case_progress *progress, int fd, drs_waiting_case *kept, uint64_t *checksum)
{
    const int64_t offset = lines_offset(&progress->sums);
    header head;
    if (!drs_file_read(fd, &head, sizeof head, 0) || head.stamp != stamp_of(progress, kept->row) ||
        head.line_bytes < 0 || head.line_bytes != lseek(fd, 0, SEEK_END) - offset)
        return false;
    kept->objective = head.objective;
    kept->lines = drs_allocate((size_t)head.line_bytes + 1, 1);
    const bool is_read = drs_file_read(fd, kept->lines, head.line_bytes, offset);
    *checksum += checksum_without_values(&head, kept->lines) - head.checksum;
    return is_read;
}

/* The pieces that lie on this rank. */
static bool read_values(drs_sums *sums, int fd, bool adds, uint64_t *checksum)
{
    const int64_t bytes = real_bytes(sums);
    void *values = drs_allocate((size_t)sums->most_cells, (size_t)bytes);
    bool is_read = true;
    for (int sum = 0; sum < sums->problem->cases->sum_count; sum++)
        for (int64_t p = drs_comm_rank(sums->comm); p < sums->piece_count && is_read; p += drs_comm_size(sums->comm)) {
            const int64_t place = first_value(sums, sum, &sums->pieces[p]), count = sums->pieces[p].count;
            is_read = drs_file_read(fd, values, count * bytes, HEADER_BYTES + place * bytes);
            *checksum += drs_checksum(values, (size_t)bytes, place, count);
            if (adds)
                drs_sums_add(sums, sum, p, values);
        }
    free(values);
    return is_read;
}

/* Collective. Returns whether the file is whole. */
static bool read_file(drs_case_progress *progress, const char *path, bool adds, drs_waiting_case *kept)
{
    const drs_comm *comm = progress->sums.comm;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    uint64_t checksum = 0;
    int64_t is_read =
        fd >= 0 && drs_file_close(fd, (drs_comm_rank(comm) > 0 || read_rest(progress, fd, kept, &checksum)) &&
                                          read_values(&progress->sums, fd, adds, &checksum));
    drs_comm_reduce_int64(comm, DRS_COMM_MIN, &is_read, 1);
    drs_comm_reduce_uint64(comm, DRS_COMM_SUM, &checksum, 1);
    drs_comm_broadcast(comm, &kept->objective, sizeof kept->objective, 0);
    return is_read && checksum == 0;
}

int drs_waiting_find(drs_case_progress *progress)
{
    const drs_comm *comm = progress->sums.comm;
    const int rows = progress->sums.problem->cases->rows->count;
    for (int row = progress->finished; row < rows && drs_comm_rank(comm) == 0; row++) {
        char *path = path_of(progress, row);
        progress->waits[row] = drs_file_exists(path);
        free(path);
    }
    drs_comm_broadcast(comm, progress->waits, (size_t)rows * sizeof(bool), 0);
    int count = 0;
    for (int row = progress->finished; row < rows; row++) {
        char *path = path_of(progress, row);
        drs_waiting_case kept = {.row = row};
        progress->waits[row] = progress->waits[row] && read_file(progress, path, false, &kept);
        count += progress->waits[row];
        free(kept.lines);
        free(path);
    }
    return count;
}

drs_status drs_waiting_add(drs_case_progress *progress, int row, drs_waiting_case *kept, drs_error *err)
{
    char *path = path_of(progress, row);
    *kept = (drs_waiting_case){.row = row};
    const drs_status status =
        read_file(progress, path, true, kept)
            ? DRS_OK
            : DRS_FAIL(err, DRS_FAILED, "%s is no longer what was written. The same command runs its case again", path);
    free(path);
    return status;
}

void drs_waiting_remove(const drs_case_progress *progress, int first, int end)
{
    for (int row = first; row < end; row++) {
        char *path = path_of(progress, row);
        if (!progress->waits[row])
            unlink(path);
        free(path);
    }
}
