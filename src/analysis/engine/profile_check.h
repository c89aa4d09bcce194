/* Finds the names in the user's profiles that the trace does not have, which are usually typos. */
#ifndef CTK_ANALYSIS_ENGINE_PROFILE_CHECK_H
#define CTK_ANALYSIS_ENGINE_PROFILE_CHECK_H

#include "analysis/engine/engine.h"

/* Reports a warning for each event or field that a rule from a file names, but that no event class
 * has. The pairings of `engine` must be up to date. */
void ctk_check_profile_files(struct ctk_engine *engine);

#endif
