/* The version and the error numbers. */
#include "check.h"

int main(void) {
    unsigned major, minor, patch;
    CHECK(sscanf(tw_version_string(), "%u.%u.%u", &major, &minor, &patch) == 3);
    CHECK(tw_version() == TW_VERSION && TW_VERSION == major * 10000 + minor * 100 + patch);
    CHECK(tw_last_error() == TW_OK && !strcmp(tw_last_message(), ""));
    CHECK(!strcmp(tw_error_name(TW_TIMED_OUT), "TW_TIMED_OUT"));
    CHECK(!strcmp(tw_error_name(-1), "unknown") && !strcmp(tw_error_name(1000), "unknown"));
    return 0;
}
