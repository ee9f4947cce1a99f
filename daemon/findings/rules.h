/* The rules. Each looks at a subject, and reports what it finds. */
#pragma once

#include "findings/subject.h"

void find_misses(struct subject *subject);
void find_scattered_code(struct subject *subject);
void find_overheads(struct subject *subject);
