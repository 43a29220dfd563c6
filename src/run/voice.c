#include "run/voice.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void drs_say(const drs_voice *voice, drs_message_kind kind, const char *format, ...)
{
    if (!voice->listener)
        return;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return;
    if (length > 0 && text[length - 1] == '\n')
        text[length - 1] = '\0';
    voice->listener(voice->context, kind, text);
    free(text);
}
