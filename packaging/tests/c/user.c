/* A program that knows tagwire only as it is installed. */
#include <stdio.h>
#include <tagwire.h>

int main(void) {
    printf("%s\n", tw_version_string());
    return 0;
}
