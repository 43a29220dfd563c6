#include "run/call.h"

bool drs_call_begin(drs_call *call, drs_run *run)
{
    call->before = drs_conventions_begin();
    return drs_guard_enter(&call->frame, &run->guard);
}

drs_status drs_call_end(drs_call *call, drs_run *run, drs_status status, drs_error *err)
{
    status = drs_guard_leave(&call->frame, status, err);
    if (run->comm && run->guard.has_escaped)
        drs_comm_abandon(run->comm, err);
    /* The failure of an agreement may have been taken for something else, such as a damaged checkpoint. */
    if (run->comm && status != DRS_FAILED && drs_comm_shortage(run->comm, err) != DRS_OK)
        status = DRS_FAILED;
    if (status == DRS_FAILED) {
        run->holds_fields = false;
        drs_run_close(run, status, err);
    }
    drs_conventions_end(&call->before);
    return status;
}
