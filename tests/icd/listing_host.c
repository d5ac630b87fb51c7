/* Runs the manual's example, and then prints the modules that the driver's Python has loaded. */
#define _GNU_SOURCE
#include <dlfcn.h>

#define main example
#include "../../examples/app.c"
#undef main

int main(void) {
    int status = example(1, NULL);
    int (*take_gil)(void) = dlsym(RTLD_DEFAULT, "PyGILState_Ensure");
    int (*run)(const char *) = dlsym(RTLD_DEFAULT, "PyRun_SimpleString");
    take_gil();
    return status || run("import sys; print(*sys.modules)");
}
