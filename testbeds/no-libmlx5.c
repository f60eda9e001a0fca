/* Preloaded, it hides libmlx5 from a program that asks for it by name. libibverbs still finds its provider. */
#include <dlfcn.h>
#include <string.h>

void *dlopen(const char *name, int flags) {
    void *(*next)(const char *, int) = dlsym(RTLD_NEXT, "dlopen");
    return next(name && !strcmp(name, "libmlx5.so.1") ? "libmlx5.so.absent" : name, flags);
}
