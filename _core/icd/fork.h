#pragma once

#include "python.h"

/* Has every fork in this process announced to Python, until `*stopped` is set. It is only for an
 * embedded interpreter: a program that has its own is in charge of that one's forks. */
void watch_forks(const _Atomic int *stopped);
