#include "base/conventions.h"

drs_conventions drs_conventions_begin(void)
{
    /* The C locale is built in, so making it cannot fail. */
    drs_conventions before = {.locale = uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0))};
    fegetenv(&before.arithmetic);
    fesetenv(FE_DFL_ENV);
    return before;
}

void drs_conventions_end(const drs_conventions *before)
{
    fesetenv(&before->arithmetic);
    freelocale(uselocale(before->locale));
}
