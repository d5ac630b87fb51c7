#pragma once

#include <stdbool.h>

/* Each returns whether it changed anything, and so whether the caller has to undo it. */
bool hold_signals(void);
bool release_signals(void);

bool a_signal_is_waiting(void);
