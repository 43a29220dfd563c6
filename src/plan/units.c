#include "plan/units.h"

#include <stdio.h>

drs_quantity drs_bytes_text(int64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    int unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    drs_quantity quantity;
    (void)snprintf(quantity.text, sizeof quantity.text, "%.3g %s", value, units[unit]);
    return quantity;
}
