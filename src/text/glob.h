/* Shell patterns. Unlike fnmatch, matching needs no null-terminated text and ignores the locale. */
#ifndef CTK_TEXT_GLOB_H
#define CTK_TEXT_GLOB_H

#include <ctfkit/event.h>

/* Supports `*`, `?`, `[a-z]`, `[!a-z]` and `\`. A character is a UTF-8 sequence, or a single
 * invalid byte. */
bool ctk_match_glob(const char *glob, ctk_bytes text);
/* Also true if `name` equals `glob`, even if it contains special characters. */
bool ctk_match_name_or_glob(const char *glob, const char *name);

#endif
