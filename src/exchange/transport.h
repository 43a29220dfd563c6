/* Carries bytes between columns whose kernels do not reach each other.
 *
 * They go as a message from host memory. But where GPUs of one node can import each other's memory, the message is only
 * a token that says where the bytes lie: the receiver copies them from there, and returns a receipt. */
#ifndef DRS_EXCHANGE_TRANSPORT_H
#define DRS_EXCHANGE_TRANSPORT_H

#include "exchange/exchange.h"

/* What the owner of device memory tells the other ranks, so that those on its node can import it. */
typedef struct {
    bool exported;
    drs_memory_handle handle;
} drs_memory_offer;

/* Collective, for all the rank's exchanges. Imports the memory of every peer on the node, or on all ranks none. Returns
 * whether it did, and then drs_transport_disconnect must follow, on all ranks, before any memory is freed. */
bool drs_transport_connect(const drs_comm *comm, const drs_machine *machine, drs_exchange *exchanges, int count);
void drs_transport_disconnect(const drs_comm *comm, drs_exchange *exchanges, int count);

/* Whether bytes that lie in that area need a mailbox on their way to or from the peer. */
bool drs_transport_needs_mailbox(const drs_exchange *exchange, int peer, const drs_area *area);

/* Both ends lie in the same kind of area. Deliveries between two columns match in the order they are added.
 * `mailbox` is as many bytes of host memory, where one is needed, and `download` takes them there from a device. */
void drs_transport_send(drs_exchange *exchange, int peer, drs_channel *download, drs_slice bytes, drs_slice mailbox);
void drs_transport_receive(drs_exchange *exchange, int peer, drs_slice bytes, drs_slice mailbox);

#endif
