/* Keeps LeakSanitizer, in a program that has it, from reporting the embedded interpreter's memory.
 * In any other program these functions do nothing. */
#pragma once

#include <stdbool.h>

bool has_leak_checks(void);

/* Call it after Py_PreInitialize, and before the interpreter is initialised. */
void exempt_python_objects(void);

/* Nothing that this thread allocates between these two calls counts as a leak. They nest. */
void pause_leak_checks(void);
void resume_leak_checks(void);
