/* Atomics of each action and width, wait-then-set, and waits on words. */
#include "pair.h"

static void each_action(uint32_t type, size_t offset) {
    static const uint64_t steps[][4] = {
        /* Action, expected, operand, old value. */
        {TW_SWAP, 0, 12, 0}, {TW_ADD, 0, 2, 12},         {TW_AND, 0, 7, 14},
        {TW_OR, 0, 3, 6},    {TW_XOR, 0, 5, 7},          {TW_COMPARE_SWAP, 1, 9, 2},
        {TW_FETCH, 0, 0, 2}, {TW_COMPARE_SWAP, 2, 0, 2}, {TW_FETCH, 0, 0, 0},
    };
    enum { BLOCKING, DESCRIBED, INTO_REGION };
    for (int form = BLOCKING; form <= INTO_REGION; form++) {
        for (size_t index = 0; index < sizeof steps / sizeof *steps; index++) {
            const uint64_t *step = steps[index];
            words[20] = 0;
            if (form == INTO_REGION) {
                OK(tw_atomic_region(context, peer, offset, step[0], type, step[1], step[2], region, 160));
                OK(tw_flush(context));
            } else if (form == DESCRIBED) {
                OK(tw_post(context, OP(.action = step[0], .type = type, .remote = peer,
                                       .offset = offset, .expected = step[1], .value = step[2],
                                       .region = region, .region_offset = 160)));
                OK(tw_flush(context));
            } else {
                OK(tw_atomic(context, peer, offset, step[0], type, step[1], step[2], &words[20]));
            }
            CHECK(words[20] == step[3]);
        }
    }
}

static void short_forms(void) {
    uint64_t old;
    OK(tw_add(context, peer, 16, 5));
    OK(tw_fence(context));
    OK(tw_fetch_add(context, peer, 16, 1, &old));
    CHECK(old == 5);
    OK(tw_compare_swap(context, peer, 16, 6, 10, &old));
    OK(tw_fetch_add_region(context, peer, 16, 1, region, 24));
    OK(tw_atomic(context, peer, 32, TW_ADD, TW_I32, 0, (uint64_t)-1, NULL));
    meet();
    CHECK(old == 6 && words[2] == 11 && words[3] == 10 && words[4] == UINT32_MAX);
    /* The peer changes these words next. */
    meet();

    OK(tw_wait_then_set(context, peer, 16, TW_U64, TW_AT_LEAST, 11, 0, &old));
    CHECK(old == 11);
    OK(tw_context_set_timeout(context, 1000000));
    FAILS(TW_TIMED_OUT, tw_wait_then_set(context, peer, 32, TW_U32, TW_LESS, 1, 7, &old));
    OK(tw_context_set_timeout(context, 0));
    OK(tw_wait_then_set(context, peer, 32, TW_I32, TW_LESS, 0, 7, &old));
    CHECK(old == UINT32_MAX);
}

static void waits_on_words(void) {
    int16_t *shorts = (int16_t *)&words[40], values[] = {0, 0, -2, 5};
    int32_t excluded[] = {0, 1, 0, 0};
    size_t index, found, indices[4];
    uint64_t seen;
    TW_INIT(tw_words_t, set);
    set.region = region, set.offset = 320, set.count = 4, set.type = TW_I16, set.compare = TW_LESS;
    FAILS(TW_TIMED_OUT, tw_words_wait_any(&set, BRIEFLY, &index));
    OK(tw_words_test_any(&set, &index));
    CHECK(index == TW_NONE);

    shorts[1] = -1, shorts[2] = -2;
    FAILS(TW_WOULD_BLOCK, tw_word_test(region, 322, TW_U16, TW_LESS, 1, NULL));
    OK(tw_word_test(region, 322, TW_I16, TW_LESS, 0, &seen));
    CHECK(seen == 0xffff);
    OK(tw_words_test_some(&set, &found, indices));
    CHECK(found == 2 && indices[0] == 1 && indices[1] == 2);
    set.excluded = excluded;
    OK(tw_words_wait_any(&set, NULL, &index));
    OK(tw_words_wait_some(&set, NULL, &found, indices));
    CHECK(index == 2 && found == 1 && indices[0] == 2);
    set.values = values, set.compare = TW_EQUAL;
    FAILS(TW_WOULD_BLOCK, tw_words_test_all(&set));
    shorts[3] = 5;
    OK(tw_words_wait_all(&set, NULL));
    OK(tw_words_test_all(&set));
}

int main(void) {
    begin(NULL);
    each_action(TW_U64, 0);
    each_action(TW_I32, 12);
    short_forms();
    waits_on_words();
    return end();
}
