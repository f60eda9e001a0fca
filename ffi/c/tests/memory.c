/* Aligned, adopted and mapped memory, and memory that callbacks free or garble. */
#include "pair.h"

#include <sys/mman.h>

static size_t page;

static void *new_page(void) {
    void *made = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(made != MAP_FAILED);
    return made;
}

static void aligned(void) {
    tw_region_t *made;
    FAILS(TW_MISUSE, tw_region_allocate_aligned(engine, 8, 3, 0, &made));
    OK(tw_region_allocate_aligned(engine, 8, 1 << 24, 0, &made));
    CHECK((uintptr_t)tw_region_address(made) % (1 << 24) == 0);
    tw_region_free(made);
}

static void adopted(void) {
    uint64_t *mine = new_page(), got[2] = {0};
    tw_stride_t every_other = {.block = 8, .count = 2, .remote_step = 16, .local_step = 8};
    tw_region_t *made;
    tw_remote_t *all[2];
    mine[0] = 10 + me;
    mine[2] = 20 + me;
    FAILS(TW_MISUSE, tw_region_adopt(engine, mine + 1, page, 0, &made));
    OK(tw_region_adopt(engine, mine, page, 0, &made));
    OK(tw_exchange(engine, made, NULL, all));

    FAILS(TW_OUT_OF_RANGE, tw_get_strided(context, all[other], 0, got, 8, &every_other));
    OK(tw_get_strided(context, all[other], 0, got, sizeof got, &every_other));
    CHECK(got[0] == 10 + other && got[1] == 20 + other);
    const uint64_t *theirs = tw_remote_address(all[other]);
    CHECK(tw_remote_is_mapped(all[other]) ? theirs[2] == 20 + other : !theirs);

    meet();
    tw_remote_free(all[0]);
    tw_remote_free(all[1]);
    OK(tw_region_deregister(made));
}

/* Unlike `free`, this makes any later use fault. */
static void unmap(void *value, const tw_status_t *status, void *count) {
    (void)status;
    CHECK(munmap(value, page) == 0);
    ++*(int *)count;
}

static void destructor_frees_the_request(void) {
    int count = 0;
    tw_key_t *key;
    OK(tw_key_create(unmap, &count, &key));
    for (int way = 0; way < 3; way++) {
        tw_request_t *request = new_page();
        OK(tw_request(context, OP(.action = TW_ADD, .remote = peer, .value = 1), request));
        OK(tw_attribute_set(request, key, request));
        if (way == 0) OK(tw_request_wait(request, TW_DRIVING(context), NULL));
        if (way == 1) EVENTUALLY(tw_request_test(request, NULL, NULL));
        if (way == 2) {
            OK(tw_flush(context));
            tw_request_free(request);
        }
        CHECK(count == way + 1);
    }
    tw_key_free(key);
}

static int garble(const void *mine, void *all, size_t length, void *data) {
    (void)mine, (void)data;
    memset(all, 0x7f, 2 * length);
    return 0;
}

static void garbled_allgather(void) {
    tw_host_t host = {.size = sizeof host, .ranks = 2, .allgather = garble};
    tw_engine_t *second;
    FAILS(TW_START_FAILED, tw_join(&host, NULL, &second));
}

int main(void) {
    page = (size_t)sysconf(_SC_PAGESIZE);
    begin(NULL);
    aligned();
    adopted();
    destructor_frees_the_request();
    garbled_allgather();
    return end();
}
