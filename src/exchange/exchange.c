#include "exchange/exchange.h"

#include <stdlib.h>

static bool reach_each_other(const drs_column *a, const drs_column *b)
{
    return a == b || (drs_device_reach_peer(a->device, b->device) && drs_device_reach_peer(b->device, a->device));
}

drs_exchange drs_exchange_make(const drs_comm *comm, drs_column *column, drs_column *columns, int column_count)
{
    const drs_copy_list list = drs_copy_list_make(column->problem, column->plan, &column->site);
    return drs_exchange_among(comm, column, list, columns, column_count);
}

drs_exchange drs_exchange_among(const drs_comm *comm, drs_column *column, drs_copy_list list, drs_column *columns,
                                int column_count)
{
    drs_exchange exchange = {
        .column = column, .list = list, .extents = drs_plan_extents(&column->problem->grid, column->plan)};
    exchange.routes = drs_allocate((size_t)exchange.list.peer_count + 1, sizeof *exchange.routes);
    for (int peer = 0; peer < exchange.list.peer_count; peer++) {
        const drs_site *site = &exchange.list.peers[peer];
        drs_route *route = &exchange.routes[peer];
        route->rank = drs_comm_rank_at(comm, site->seat);
        route->leaves_node = !drs_comm_shares_node_with(comm, site->seat);
        for (drs_column *other = columns; other < columns + column_count; other++)
            if (drs_site_is_same(&other->site, site) && reach_each_other(column, other))
                route->direct = other;
    }
    return exchange;
}

void drs_exchange_release(drs_exchange *exchange)
{
    drs_copy_list_release(&exchange->list);
    free(exchange->routes);
}
