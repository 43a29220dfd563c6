/* The pieces go in stretches, with one piece for each rank. A group's ranks share out the reading of a stretch and send
 * it on, and each rank then takes its own piece from every group in turn. So all groups send at once. */
#include "run/cases/adding.h"

#include <stdlib.h>

enum {
    MOST_PIECE_CELLS = 1 << 20,
    MOST_SENT_CELLS = 1 << 22, /* by a rank at a time */
    TAG = 0
};

typedef struct {
    drs_case *mine;
    drs_sums *sums;
    int first, end; /* the groups whose cases are added */
    int ranks, group_ranks, groups;
    size_t real_bytes;
    char *room; /* for a piece to each group, and one that is received */
    drs_message **sends;
    drs_status status;
    drs_error *err;
} adder;

int64_t drs_adding_piece_cells(int groups)
{
    return drs_min(MOST_PIECE_CELLS, drs_max(MOST_SENT_CELLS / groups, 1));
}

static char *slot(const adder *self, int number)
{
    return self->room + (size_t)number * (size_t)self->sums->most_cells * self->real_bytes;
}

/* Also after a failure, since the others wait for it. */
static void send_stretch(adder *self, int sum, int64_t first)
{
    const drs_sums *sums = self->sums;
    const int member = drs_comm_rank(sums->comm) % self->group_ranks;
    for (int turn = 0; turn < self->groups; turn++) {
        const int to = turn * self->group_ranks + member;
        const drs_sum_piece piece = drs_sums_piece(sums, first + to);
        const drs_status status = drs_case_read_summand(self->mine, sum, &piece.cells, slot(self, turn), self->err);
        self->status = status == DRS_OK ? self->status : status;
        if (piece.count > 0)
            self->sends[turn] =
                drs_comm_send(sums->comm, to, TAG, slot(self, turn), (size_t)piece.count * self->real_bytes);
    }
}

static void add_piece(const adder *self, int sum, int64_t piece)
{
    drs_sums *sums = self->sums;
    const int member = drs_comm_rank(sums->comm) % self->group_ranks;
    void *part = slot(self, self->groups);
    for (int group = self->first; group < self->end; group++) {
        drs_message *message = drs_comm_receive(sums->comm, group * self->group_ranks + member, TAG, part,
                                                (size_t)sums->pieces[piece].count * self->real_bytes);
        drs_message_wait(&message);
        drs_sums_add(sums, sum, piece, part);
    }
}

static void add_field(adder *self, int sum)
{
    const int rank = drs_comm_rank(self->sums->comm);
    for (int64_t first = 0; first < self->sums->piece_count; first += self->ranks) {
        if (rank / self->group_ranks >= self->first && rank / self->group_ranks < self->end)
            send_stretch(self, sum, first);
        if (first + rank < self->sums->piece_count)
            add_piece(self, sum, first + rank);
        for (int turn = 0; turn < self->groups; turn++)
            drs_message_wait(&self->sends[turn]);
    }
}

drs_status drs_add_cases(drs_case *mine, int first, int end, drs_error *err)
{
    const drs_run *all = mine->all;
    drs_batches *batches = all->batches;
    if (all->problem->cases->sum_count == 0)
        return DRS_OK;
    adder self = {.mine = mine,
                  .sums = &batches->progress.sums,
                  .first = first,
                  .end = end,
                  .ranks = drs_comm_size(all->comm),
                  .group_ranks = drs_comm_size(batches->group),
                  .groups = batches->group_count,
                  .real_bytes = drs_element_bytes(all->problem->grid.real),
                  .sends = drs_allocate((size_t)batches->group_count, sizeof(drs_message *)),
                  .err = err};
    self.room = calloc(((size_t)self.groups + 1) * (size_t)self.sums->most_cells, self.real_bytes);
    const drs_status ready = drs_comm_agree(
        all->comm, self.room ? DRS_OK : DRS_FAIL(err, DRS_FAILED, "there is no memory to add up the cases"), err);
    for (int sum = 0; sum < all->problem->cases->sum_count && ready == DRS_OK && self.room; sum++)
        add_field(&self, sum);
    free(self.room);
    free(self.sends);
    return ready == DRS_OK ? drs_comm_agree(all->comm, self.status, err) : ready;
}
