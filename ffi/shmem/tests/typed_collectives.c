/* Every collective on every type. collectives.c varies the lengths and the members. */
#include "check.h"
#include "types.h"

enum { MOST_PES = 8 };
#define WORLD SHMEM_TEAM_WORLD

#define MOVES(T, N) static void moves##N(void) { \
    static T source[3 * MOST_PES], dest[5][2 * MOST_PES + 1]; \
    EACH(i, 3 * pes) source[i] = VALUE(T, 1 + me * 3 + i); \
    shmem_barrier_all(); \
    CHECK(!CALL(N, _broadcast, WORLD, dest[0], source, 2, pes - 1)); \
    CHECK(!CALL(N, _fcollect, WORLD, dest[1], source, 2)); \
    CHECK(!CALL(N, _collect, WORLD, dest[2], source, me ? 1 : 2)); \
    CHECK(!CALL(N, _alltoall, WORLD, dest[3], source, 2)); \
    CHECK(!CALL(N, _alltoalls, WORLD, dest[4], source, 2, 3, 1)); \
    CHECK(dest[0][1] == VALUE(T, 3 * pes - 1) && dest[0][2] == 0 && dest[1][2 * pes] == 0); \
    EACH(pe, pes) { \
        CHECK(dest[1][2 * pe + 1] == VALUE(T, 2 + pe * 3)); \
        CHECK(dest[2][pe + 1] == VALUE(T, pe ? 1 + pe * 3 : 2)); \
        CHECK(dest[3][2 * pe + 1] == VALUE(T, 2 + pe * 3 + 2 * me)); \
        CHECK(dest[4][2 * pe] == VALUE(T, 1 + pe * 3 + 3 * me) && dest[4][2 * pe + 1] == 0); \
    } }
RMA_TYPES(MOVES)

/* Small enough for every type to be exact, and with both signs. */
static int part(int pe, int index) { return (pe + index) % 3 == 1 ? -2 : 1 + (pe * index) % 2; }

#define ON_TEAM(T, N, op) CHECK(!CALL(N, op##_reduce, WORLD, dest, source, 3))
#define ON_SET(T, N, op) \
    static long sync[SHMEM_REDUCE_SYNC_SIZE]; \
    static T work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 2]; \
    shmem##N##op##_to_all(dest, source, 3, 0, 0, pes, work, sync)
#define REDUCE(T, N, FORM, op, unit, combined) { \
    static T source[3], dest[4]; \
    EACH(i, 3) source[i] = (T)((T)part(me, i) * unit); \
    FORM(T, N, op); \
    EACH(i, 3) { \
        T a = (T)((T)part(0, i) * unit); \
        for (int pe = 1; pe < pes; pe++) { \
            T b = (T)((T)part(pe, i) * unit); \
            a = (T)(combined); \
        } \
        CHECK(dest[i] == a && dest[3] == (T)0); \
    } }
#define BITWISE(T, N, FORM) \
    REDUCE(T, N, FORM, _and, 3, a & b) REDUCE(T, N, FORM, _or, 3, a | b) REDUCE(T, N, FORM, _xor, 3, a ^ b)
#define ARITHMETIC(T, N, FORM, unit) REDUCE(T, N, FORM, _sum, unit, a + b) REDUCE(T, N, FORM, _prod, unit, a * b)
#define ORDERED(T, N, FORM) ARITHMETIC(T, N, FORM, 1) \
    REDUCE(T, N, FORM, _max, 1, a > b ? a : b) REDUCE(T, N, FORM, _min, 1, a < b ? a : b)

int main(void) {
    complexf unit = 1;
    __imag__ unit = 2;
    start();
#define RUN(T, N) moves##N(); ORDERED(T, N, ON_TEAM)
#define RUN_BITWISE(T, N) BITWISE(T, N, ON_TEAM)
#define RUN_COMPLEX(T, N) ARITHMETIC(T, N, ON_TEAM, (T)unit) ARITHMETIC(T, N, ON_SET, (T)unit)
#define RUN_OLD_INTEGER(T, N) BITWISE(T, N, ON_SET) ORDERED(T, N, ON_SET)
#define RUN_OLD_REAL(T, N) ORDERED(T, N, ON_SET)
    RMA_TYPES(RUN) BITWISE_REDUCE_TYPES(RUN_BITWISE) COMPLEX_TYPES(RUN_COMPLEX)
    OLD_AMO_TYPES(RUN_OLD_INTEGER) RUN_OLD_INTEGER(short, _short) REAL_TYPES(RUN_OLD_REAL)
#if defined __cplusplus || __STDC_VERSION__ >= 201112L
    CHECK(!shmem_sync(WORLD));
#endif
    static long sync[SHMEM_BARRIER_SYNC_SIZE];
    shmem_sync(0, 0, pes, sync);
    return finish();
}
