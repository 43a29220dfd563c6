#include "base/duration.h"

#include <math.h>
#include <stdio.h>

drs_phrase drs_duration_phrase(double seconds)
{
    drs_phrase phrase;
    const double whole = round(seconds);
    if (whole < 100)
        snprintf(phrase.text, sizeof phrase.text, "%.*f s", seconds < 1 ? 3 : seconds < 10, seconds);
    else if (whole < 3600)
        snprintf(phrase.text, sizeof phrase.text, "%.0f min %.0f s", floor(whole / 60), fmod(whole, 60));
    else
        snprintf(phrase.text, sizeof phrase.text, "%.6g h %.0f min", floor(whole / 3600),
                 floor(fmod(whole, 3600) / 60));
    return phrase;
}
