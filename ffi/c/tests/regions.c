/* Regions, handles, rights and allgather. */
#include "pair.h"

static void local_access(void) {
    char text[4];
    uint64_t word;
    CHECK(tw_region_length(region) == REGION_BYTES && tw_region_pages(region) <= TW_PAGES_HUGE);
    CHECK(tw_region_offset_of(region, &words[2]) == 16);
    CHECK(tw_region_offset_of(region, text) == TW_NONE);
    OK(tw_region_write(region, 1, "abc", 4));
    OK(tw_region_read(region, 1, text, 4));
    OK(tw_region_store(region, 8, 42));
    OK(tw_region_load(region, 8, &word));
    CHECK(!strcmp(text, "abc") && word == 42);
    FAILS(TW_MISALIGNED, tw_region_load(region, 1, &word));
}

static void registration(void) {
    char *bytes = calloc(1, 100);
    tw_region_t *own;
    tw_remote_t *far;
    tw_request_t holder;
    tw_handle_t handles[2];
    size_t offset;
    OK(tw_region_register(engine, bytes, 100, TW_NO_ATOMIC, &own));
    OK(tw_region_at(engine, bytes + 10, 91, &handles[me], &offset));
    CHECK(offset == TW_NONE);
    OK(tw_region_at(engine, bytes + 10, 20, &handles[me], &offset));
    OK(tw_handle_slice(&handles[me], offset, 20));
    OK(tw_allgather(engine, &handles[me], sizeof *handles, handles, sizeof handles, NULL, NULL));
    OK(tw_import_within(engine, &handles[other], 60000000000, &far));
    CHECK(tw_remote_rank(far) == other && tw_remote_length(far) == 20);
    CHECK(tw_remote_flags(far) == TW_NO_ATOMIC && !tw_remote_is_mapped(far));
    FAILS(TW_MISSING_RIGHT, tw_add(context, far, 0, 1));
    FAILS(TW_OUT_OF_RANGE, tw_put(context, far, 13, "1234567", 8));
    OK(tw_put(context, far, 0, "hello", 6));
    meet();
    CHECK(!strcmp(bytes + 10, "hello"));

    OK(tw_persistent(context, OP(.remote = peer, .region = own, .length = 8), &holder));
    FAILS(TW_WOULD_BLOCK, tw_region_deregister(own));
    CHECK(tw_region_address(own) == bytes);
    tw_request_free(&holder);
    OK(tw_region_deregister(own));
    free(bytes);
    meet();
    tw_error_t error = tw_put(context, far, 0, "late", 5), flushed = tw_flush(context);
    CHECK((error ? error : flushed) == TW_STALE_HANDLE && tw_last_rank() == other);
    tw_remote_free(far);
    handles[other].bytes[3] ^= 1;
    FAILS(TW_GARBLED_HANDLE, tw_import(engine, &handles[other], &far));
    CHECK(!far);
}

static void unequal_allgather(void) {
    char all[8] = "";
    size_t lengths[2];
    EVENTUALLY(tw_try_allgather(engine, me ? "cde" : "ab", 2 + me, all, sizeof all, lengths));
    CHECK(!strcmp(all, "abcde") && lengths[0] == 2 && lengths[1] == 3);
    FAILS(TW_WRONG_LENGTH, tw_allgather(engine, "12345", 5, all, sizeof all, lengths, NULL));
    CHECK(lengths[0] == 5);
}

int main(void) {
    begin(NULL);
    local_access();
    registration();
    unequal_allgather();
    return end();
}
