/* Defines every row of shmem-table.h as a call into the runtime, which knows only bytes and widths.
 *
 * This much is C because Rust has no long double, no complex types and no weak symbols. */
#define TWS_BUILDING_LIBRARY
#include <pshmem.h>
#include <shmemx.h>
#include <stdbool.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* The runtime's entry points. Each takes the routine's name, for its errors. */

typedef const char *name_t;
typedef shmem_team_config_t config_t;
typedef void combine_t(void *restrict into, const void *restrict from, size_t count);

/* A team, or if that is SHMEM_TEAM_INVALID and is_active_set, an active set. */
typedef struct {
    shmem_team_t team;
    int start, log_stride, size;
    bool is_active_set;
} group_t;

typedef struct {
    ptrdiff_t dest, source;
    size_t count, width;
} strides_t;

typedef struct {
    const void *words, *values;
    size_t count, *indices;
    const int *mask;
    int kind, compare;
    enum { ALL, ANY, SOME } goal;
    bool blocks, has_value_each;
} scan_t;

void tws_init(name_t), tws_finalize(name_t), tws_query_thread(int *, name_t);
int tws_init_thread(int, int *, name_t), tws_addr_accessible(const void *, int, name_t);
void tws_global_exit(int);
void *tws_ptr(const void *, int, name_t);
void *tws_allocate(size_t, size_t, bool, name_t), *tws_realloc(void *, size_t, name_t);
void tws_free(void *, name_t);

int tws_team_my_pe(shmem_team_t, name_t), tws_team_n_pes(shmem_team_t, name_t);
int tws_team_get_config(shmem_team_t, long, config_t *, name_t);
int tws_team_translate_pe(shmem_team_t, int, shmem_team_t, name_t);
int tws_team_split_strided(shmem_team_t, int, int, int, const config_t *, long, shmem_team_t *, name_t);
int tws_team_split_2d(shmem_team_t, int, const config_t *, long, shmem_team_t *, const config_t *,
                      long, shmem_team_t *, name_t);
void tws_team_destroy(shmem_team_t, name_t), tws_ctx_destroy(shmem_ctx_t, name_t);
int tws_ctx_create(shmem_team_t, long, shmem_ctx_t *, name_t);
int tws_ctx_get_team(shmem_ctx_t, shmem_team_t *, name_t);
void tws_fence(name_t, shmem_ctx_t), tws_quiet(name_t, shmem_ctx_t);

/* The context comes last, so that a routine without one passes its arguments on where they lie. */
typedef void put_one_t(void *, uint64_t, int, name_t, shmem_ctx_t);
typedef uint64_t get_one_t(const void *, int, name_t, shmem_ctx_t);
typedef void move_t(void *, const void *, size_t, int, name_t, shmem_ctx_t);
typedef void signal_t(void *, const void *, size_t, uint64_t *, uint64_t, int, int, name_t, shmem_ctx_t);
typedef void strided_t(void *, const void *, const strides_t *, int, name_t, shmem_ctx_t);
put_one_t tws_p1, tws_p2, tws_p4, tws_p8;
get_one_t tws_g1, tws_g2, tws_g4, tws_g8;
move_t tws_put, tws_put_nbi, tws_get, tws_get_nbi;
signal_t tws_put_signal, tws_put_signal_nbi;
strided_t tws_iput, tws_iget;
void tws_put_tagged(void *, const void *, size_t, uint64_t, int, name_t, shmem_ctx_t);
int tws_take_tag(shmemx_tag_t *, bool, name_t);

typedef void post_t(void *, uint64_t, int, name_t, shmem_ctx_t, uint64_t cond);
typedef uint64_t fetch_t(const void *, uint64_t, int, name_t, shmem_ctx_t, uint64_t cond);
typedef void fetch_nbi_t(const void *, uint64_t, int, name_t, shmem_ctx_t, uint64_t cond, void *);
#define DECLARE_ATOMIC(op) \
    post_t tws_post##op##4, tws_post##op##8; \
    fetch_t tws_fetch##op##4, tws_fetch##op##8; \
    fetch_nbi_t tws_start##op##4, tws_start##op##8;
DECLARE_ATOMIC(_fetch) DECLARE_ATOMIC(_swap) DECLARE_ATOMIC(_compare_swap) DECLARE_ATOMIC(_add)
DECLARE_ATOMIC(_and) DECLARE_ATOMIC(_or) DECLARE_ATOMIC(_xor)

uint64_t tws_wait(const void *, int kind, int, uint64_t, name_t);
int tws_test(const void *, int kind, int, uint64_t, name_t);
size_t tws_scan(const scan_t *, name_t);
uint64_t tws_wait_then_set(void *, int kind, int, uint64_t, uint64_t, int, name_t);
void tws_set_lock(long *, name_t), tws_clear_lock(long *, name_t);
int tws_test_lock(long *, name_t);

int tws_sync(const group_t *, bool quiets, name_t);
int tws_broadcast(const group_t *, void *, const void *, size_t, int root, name_t);
int tws_collect(const group_t *, void *, const void *, size_t, bool is_even, name_t);
int tws_alltoall(const group_t *, void *, const void *, const strides_t *, name_t);
int tws_reduce(const group_t *, void *, const void *, size_t, size_t width, combine_t *, name_t);

/* The bodies that the table names. */

/* A product that overflows fails the range check. */
static inline size_t bytes(size_t count, size_t width) {
    size_t product;
    return __builtin_mul_overflow(count, width, &product) ? SIZE_MAX : product;
}

/* A value travels in the first bytes of a word. */
#define BITS(T, x) ((union { uint64_t bits; T value; }){.value = (T)(x)}.bits)
#define VALUE(T, x) ((union { uint64_t bits; T value; }){.bits = (x)}.value)
/* The width, negative for a signed type. */
#define KIND(T) ((T)-1 < (T)1 ? -(int)sizeof(T) : (int)sizeof(T))
#define WORD(T, f) (sizeof(T) == 4 ? f##4 : f##8)
#define SMALL(T, f) (sizeof(T) == 1 ? f##1 : sizeof(T) == 2 ? f##2 : WORD(T, f))

#define PUT_ONE(T) sizeof(T) > 8 ? tws_put(dest, &value, sizeof(T), pe, name, ctx) \
                                 : SMALL(T, tws_p)(dest, BITS(T, value), pe, name, ctx)
#define GET_ONE(T) sizeof(T) > 8 ? ({ T got; tws_get(&got, source, sizeof(T), pe, name, ctx); got; }) \
                                 : VALUE(T, SMALL(T, tws_g)(source, pe, name, ctx))
#define MOVE(f, W) tws_##f(dest, source, bytes(nelems, W), pe, name, ctx)
#define SIGNAL(f, W) tws_##f(dest, source, bytes(nelems, W), sig_addr, signal, sig_op, pe, name, ctx)
#define STRIDED(f, W) tws_##f(dest, source, &(strides_t){dst, sst, nelems, W}, pe, name, ctx)

#define POST(T, op, value) WORD(T, tws_post##op)(dest, BITS(T, value), pe, name, ctx, 0)
#define FETCH(T, op, word, value, cond) \
    VALUE(T, WORD(T, tws_fetch##op)(word, BITS(T, value), pe, name, ctx, BITS(T, cond)))
#define FETCH_NBI(T, op, word, value, cond) \
    WORD(T, tws_start##op)(word, BITS(T, value), pe, name, ctx, BITS(T, cond), fetch)

#define WAIT(T, word, cmp) tws_wait(word, KIND(T), cmp, BITS(T, cmp_value), name)
#define TEST(T) tws_test(ivar, KIND(T), cmp, BITS(T, cmp_value), name)
#define ONE_VALUE .values = &cmp_value
#define EACH_VALUE .values = cmp_values, .has_value_each = true
#define SCAN(T, which, waits, found, ...) tws_scan(&(scan_t){.words = ivars, .count = nelems, \
    .indices = found, .mask = status, .kind = KIND(T), .compare = cmp, .goal = which, \
    .blocks = waits, __VA_ARGS__}, name)
#define WAIT_THEN_SET(T) \
    VALUE(T, tws_wait_then_set(dest, KIND(T), cmp, BITS(T, cmp_value), BITS(T, value), pe, name))

#define WORLD (&(group_t){.team = SHMEM_TEAM_WORLD})
#define TEAM (&(group_t){.team = team})
#define ACTIVE_SET (&(group_t){SHMEM_TEAM_INVALID, PE_start, logPE_stride, PE_size, true})
#define BROADCAST(group, W) tws_broadcast(group, dest, source, bytes(nelems, W), PE_root, name)
#define COLLECT(group, W, is_even) tws_collect(group, dest, source, bytes(nelems, W), is_even, name)
#define ALLTOALL(group, W, dst, sst) \
    tws_alltoall(group, dest, source, &(strides_t){dst, sst, nelems, W}, name)
#define REDUCE(group, T, combine) tws_reduce(group, dest, source, nreduce, sizeof(T), combine, name)

#define OF_and a & b
#define OF_or a | b
#define OF_xor a ^ b
#define OF_max b > a ? b : a
#define OF_min b < a ? b : a
#define OF_sum a + b
#define OF_prod a * b
#define COMBINE(T, N, unused, op) \
    static void combine##N##op(void *restrict into, const void *restrict from, size_t count) { \
        for (size_t i = 0; i < count; i++) { \
            T a = ((T *)into)[i], b = ((const T *)from)[i]; \
            ((T *)into)[i] = OF##op; \
        } \
    }
TWS_BITWISE_TYPES(TWS_BITWISE, TWS_BITWISE, COMBINE, )
TWS_OLD_INTEGER_TYPES(TWS_BITWISE, , COMBINE, )
TWS_RMA_TYPES(TWS_ORDERED, TWS_ORDERED, COMBINE, )
TWS_ARITHMETIC_TYPES(TWS_ARITHMETIC, TWS_ARITHMETIC, COMBINE, )

/* A routine's own parameter of this name hides it. */
static const shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;

/* The plain name is weak, so that a profiler can replace it in a static link too. */
#define DEFINE(R, routine, parameters, ...) \
    R p##routine parameters { \
        __attribute__((unused)) name_t name = #routine; \
        return __VA_ARGS__; \
    } \
    R routine parameters __attribute__((weak, alias("p" #routine)));
#define DEFINE_SHMEM(R, N, op, parameters, ...) DEFINE(R, shmem##N##op, parameters, __VA_ARGS__)
#define DEFINE_SHMEMX(R, N, op, parameters, ...) DEFINE(R, shmemx##N##op, parameters, __VA_ARGS__)

TWS_TYPED_ROUTINES(DEFINE_SHMEM, TWS_SAME)
TWS_LONG_ROUTINES(DEFINE_SHMEM)
TWS_OTHER_ROUTINES(DEFINE_SHMEM)
TWS_UNPREFIXED_ROUTINES(DEFINE)
TWS_EXTENSIONS(DEFINE_SHMEMX)

/* Before the program's own constructors, so that our fork handlers are the innermost. */
void tws_install_fork_handlers(void);
__attribute__((constructor(101))) static void at_load(void) { tws_install_fork_handlers(); }

/* After the program's own destructors. */
void tws_finalize_at_exit(void);
__attribute__((destructor(101))) static void at_unload(void) { tws_finalize_at_exit(); }
