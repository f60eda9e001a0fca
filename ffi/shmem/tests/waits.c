/* Every wait and test on every type: against C's comparisons, with masks, and woken by a peer. */
#include "check.h"
#include "types.h"

static const int comparisons[] = {SHMEM_CMP_EQ, SHMEM_CMP_NE, SHMEM_CMP_GT, SHMEM_CMP_GE, SHMEM_CMP_LT, SHMEM_CMP_LE};

/* Each form on words 0 to 3, of which `ready` are. Those of the bits `out` are masked. */
#define SETS(N, V, operand) { \
    unsigned in = ready & ~out, is_all = (ready | out) == 15; \
    size_t found[4], any = CALL(N, _test_any##V, words, 4, mask, cmp, operand); \
    CHECK(CALL(N, _test_all##V, words, 4, mask, cmp, operand) == (int)is_all); \
    CHECK(in ? any < 4 && in >> any & 1 : any == SIZE_MAX); \
    CHECK(as_bits(found, CALL(N, _test_some##V, words, 4, found, mask, cmp, operand)) == in); \
    if (is_all) CALL(N, _wait_until_all##V, words, 4, mask, cmp, operand); \
    if (in || out == 15) { \
        any = CALL(N, _wait_until_any##V, words, 4, mask, cmp, operand); \
        CHECK(in ? any < 4 && in >> any & 1 : any == SIZE_MAX); \
        CHECK(as_bits(found, CALL(N, _wait_until_some##V, words, 4, found, mask, cmp, operand)) == in); \
    } \
    CHECK(CALL(N, _test_all##V, words, 0, NULL, cmp, operand) == 1); \
    CHECK(CALL(N, _wait_until_any##V, words, 0, NULL, cmp, operand) == SIZE_MAX); \
    CHECK(CALL(N, _wait_until_some##V, words, 0, found, NULL, cmp, operand) == 0); }

static unsigned as_bits(const size_t *indices, size_t count) {
    unsigned bits = 0;
    EACH(i, count) bits += 1u << indices[i];
    return bits;
}

#define COMPARE(a, b) (c == 0 ? a == b : c == 1 ? a != b : c == 2 ? a > b : c == 3 ? a >= b : c == 4 ? a < b : a <= b)
#define TYPED(T, N) static void waits##N(void) { \
    static T words[4], woken[4]; \
    T values[4] = {5, 1, 5, (T)-2}; \
    words[0] = (T)-1, words[1] = 1, words[2] = 2, words[3] = VALUE(T, 1); \
    EACH(c, 6) EACH(bits, 16) { \
        int cmp = comparisons[c], status[4], *mask = bits ? status : NULL; \
        unsigned out = bits, ready = 0; \
        EACH(i, 4) { \
            status[i] = bits & 1 << i, ready |= COMPARE(words[i], (T)1) << i; \
            CHECK(CALL(N, _test, &words[i], cmp, 1) == (int)(ready >> i)); \
            if (ready >> i) CALL(N, _wait_until, &words[i], cmp, 1); \
        } \
        SETS(N, , 1) \
        ready = 0; \
        EACH(i, 4) ready |= COMPARE(words[i], values[i]) << i; \
        SETS(N, _vector, values) \
    } \
    size_t found[4]; \
    EACH(i, 4) CALL(N, _p, &woken[i], values[i], right); \
    CHECK(CALL(N, _wait_until_any, woken, 4, NULL, SHMEM_CMP_EQ, 1) == 1); \
    CHECK(CALL(N, _wait_until_some, woken, 4, found, NULL, SHMEM_CMP_EQ, (T)-2) == 1 && *found == 3); \
    CALL(N, _wait_until_all_vector, woken, 4, NULL, SHMEM_CMP_EQ, values); \
    CHECK(!memcmp(woken, values, sizeof values)); }
WAIT_TYPES(TYPED)

#define OLD(T, N) { static T word; shmem##N##_p(&word, 7, right); shmem##N##_wait(&word, 0); CHECK(word == 7); }

int main(void) {
    static long word;
    start();
#define RUN(T, N) waits##N();
    WAIT_TYPES(RUN)
    OLD_AMO_TYPES(OLD) OLD(short, _short)
    shmem_long_p(&word, 3, right);
    shmem_wait(&word, 0), shmem_wait_until(&word, _SHMEM_CMP_EQ, 3);
    return finish();
}
