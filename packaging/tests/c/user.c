/* A program that knows tagwire only as it is installed. */
#include <stdio.h>
#include <tagwire.h>

int main(void) {
    tw_engine_t *engine;
    if (tw_start(NULL, &engine) != TW_OK || tw_barrier(engine, NULL) != TW_OK) {
        fprintf(stderr, "%s\n", tw_last_message());
        return 1;
    }
    tw_engine_free(engine);
    printf("%s\n", tw_version_string());
    return 0;
}
