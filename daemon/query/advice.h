/* What a user can do about code that has no names, and about stacks that stop short. */
#pragma once

#include "profile/profile.h"

/* Returns a sentence or two, to be freed; or NULL if there is nothing to advise. */
char *advice_for_profile(struct profile *profile);
