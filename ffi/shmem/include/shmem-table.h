/* Every OpenSHMEM routine, once. Include shmem.h rather than this.
 *
 * A row is F(result, type name, operation, (parameters), body), and the routine's name is "shmem"
 * joined to the type name and the operation. shmem.h, pshmem.h and the C++ overloads declare the
 * rows; only the library uses the bodies. Name parts start with _ so that no macro replaces them. */
#ifndef TWS_TABLE_H
#define TWS_TABLE_H

#define TWS_SKIP(...)
#define TWS_LIST(...) __VA_ARGS__

/* Types. X gets those that are distinct to the compiler, and A their other names. */

#define TWS_SIGNED_TYPES(X, A, ...) \
    X(int, _int, __VA_ARGS__) X(long, _long, __VA_ARGS__) X(long long, _longlong, __VA_ARGS__)
#define TWS_FLOAT_TYPES(X, A, ...) X(float, _float, __VA_ARGS__) X(double, _double, __VA_ARGS__)
#define TWS_REAL_TYPES(X, A, ...) \
    TWS_FLOAT_TYPES(X, A, __VA_ARGS__) X(long double, _longdouble, __VA_ARGS__)
#define TWS_COMPLEX_TYPES(X, A, ...) \
    X(float _Complex, _complexf, __VA_ARGS__) X(double _Complex, _complexd, __VA_ARGS__)
#define TWS_UNSIGNED_TYPES(X, A, ...) \
    X(unsigned int, _uint, __VA_ARGS__) X(unsigned long, _ulong, __VA_ARGS__) \
    X(unsigned long long, _ulonglong, __VA_ARGS__) \
    A(uint32_t, _uint32, __VA_ARGS__) A(uint64_t, _uint64, __VA_ARGS__)

#define TWS_BITWISE_AMO_TYPES(X, A, ...) TWS_UNSIGNED_TYPES(X, A, __VA_ARGS__) \
    X(int32_t, _int32, __VA_ARGS__) X(int64_t, _int64, __VA_ARGS__)
#define TWS_AMO_TYPES(X, A, ...) \
    TWS_SIGNED_TYPES(X, A, __VA_ARGS__) TWS_UNSIGNED_TYPES(X, A, __VA_ARGS__) \
    A(int32_t, _int32, __VA_ARGS__) A(int64_t, _int64, __VA_ARGS__) \
    A(size_t, _size, __VA_ARGS__) A(ptrdiff_t, _ptrdiff, __VA_ARGS__)
#define TWS_EXTENDED_AMO_TYPES(X, A, ...) \
    TWS_AMO_TYPES(X, A, __VA_ARGS__) TWS_FLOAT_TYPES(X, A, __VA_ARGS__)
#define TWS_WAIT_TYPES(X, A, ...) TWS_AMO_TYPES(X, A, __VA_ARGS__) \
    X(short, _short, __VA_ARGS__) X(unsigned short, _ushort, __VA_ARGS__)
#define TWS_RMA_TYPES(X, A, ...) \
    TWS_WAIT_TYPES(X, A, __VA_ARGS__) TWS_REAL_TYPES(X, A, __VA_ARGS__) X(char, _char, __VA_ARGS__) \
    X(signed char, _schar, __VA_ARGS__) X(unsigned char, _uchar, __VA_ARGS__) \
    A(int8_t, _int8, __VA_ARGS__) A(uint8_t, _uint8, __VA_ARGS__) \
    A(int16_t, _int16, __VA_ARGS__) A(uint16_t, _uint16, __VA_ARGS__)
#define TWS_BITWISE_TYPES(X, A, ...) TWS_BITWISE_AMO_TYPES(X, A, __VA_ARGS__) \
    X(unsigned char, _uchar, __VA_ARGS__) X(unsigned short, _ushort, __VA_ARGS__) \
    X(int8_t, _int8, __VA_ARGS__) X(int16_t, _int16, __VA_ARGS__) A(uint8_t, _uint8, __VA_ARGS__) \
    A(uint16_t, _uint16, __VA_ARGS__) A(size_t, _size, __VA_ARGS__)
#define TWS_ARITHMETIC_TYPES(X, A, ...) \
    TWS_RMA_TYPES(X, A, __VA_ARGS__) TWS_COMPLEX_TYPES(X, A, __VA_ARGS__)
#define TWS_OLD_INTEGER_TYPES(X, A, ...) \
    X(short, _short, __VA_ARGS__) TWS_SIGNED_TYPES(X, A, __VA_ARGS__)

/* A routine on the default context, and its twin that takes one. */
#define TWS_TWINS(F, R, N, op, parameters, body) \
    F(R, N, op, parameters, body) F(R, _ctx##N, op, (shmem_ctx_t ctx, TWS_LIST parameters), body)
#ifdef TWS_BUILDING_LIBRARY
#define TWS_CTX TWS_TWINS
#else
/* A body that is passed on gets expanded, and the program may have its own MOVE or SIGNAL. */
#define TWS_CTX(F, R, N, op, parameters, body) TWS_TWINS(F, R, N, op, parameters, 0)
#endif

/* Remote memory access. S ends the name, as in put64 or putmem, and W is the width in bytes. */

#define TWS_CONTIGUOUS(F, T, N, S, W) \
    TWS_CTX(F, void, N, _put##S, (T *dest, const T *source, size_t nelems, int pe), MOVE(put, W)) \
    TWS_CTX(F, void, N, _get##S, (T *dest, const T *source, size_t nelems, int pe), MOVE(get, W)) \
    TWS_CTX(F, void, N, _put##S##_nbi, (T *dest, const T *source, size_t nelems, int pe), \
            MOVE(put_nbi, W)) \
    TWS_CTX(F, void, N, _get##S##_nbi, (T *dest, const T *source, size_t nelems, int pe), \
            MOVE(get_nbi, W)) \
    TWS_CTX(F, void, N, _put##S##_signal, (T *dest, const T *source, size_t nelems, \
            uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), SIGNAL(put_signal, W)) \
    TWS_CTX(F, void, N, _put##S##_signal_nbi, (T *dest, const T *source, size_t nelems, \
            uint64_t *sig_addr, uint64_t signal, int sig_op, int pe), SIGNAL(put_signal_nbi, W))
#define TWS_STRIDED(F, T, N, S, W) \
    TWS_CTX(F, void, N, _iput##S, (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, \
            size_t nelems, int pe), STRIDED(iput, W)) \
    TWS_CTX(F, void, N, _iget##S, (T *dest, const T *source, ptrdiff_t dst, ptrdiff_t sst, \
            size_t nelems, int pe), STRIDED(iget, W))
#define TWS_SIZED(F, bits) \
    TWS_CONTIGUOUS(F, void, , bits, bits / 8) TWS_STRIDED(F, void, , bits, bits / 8)
#define TWS_RMA(T, N, F) TWS_CONTIGUOUS(F, T, N, , sizeof(T)) TWS_STRIDED(F, T, N, , sizeof(T)) \
    TWS_CTX(F, void, N, _p, (T *dest, T value, int pe), PUT_ONE(T)) \
    TWS_CTX(F, T, N, _g, (const T *source, int pe), GET_ONE(T))

/* Atomics. */

#define TWS_OPERAND(F, T, N, plain, fetching, core) \
    TWS_CTX(F, void, N, plain, (T *dest, T value, int pe), POST(T, core, value)) \
    TWS_CTX(F, T, N, fetching, (T *dest, T value, int pe), FETCH(T, core, dest, value, 0)) \
    TWS_CTX(F, void, N, fetching##_nbi, (T *fetch, T *dest, T value, int pe), \
            FETCH_NBI(T, core, dest, value, 0))
#define TWS_EXTENDED_AMO(T, N, F) TWS_OPERAND(F, T, N, _atomic_set, _atomic_swap, _swap) \
    TWS_CTX(F, T, N, _atomic_fetch, (const T *source, int pe), FETCH(T, _fetch, source, 0, 0)) \
    TWS_CTX(F, void, N, _atomic_fetch_nbi, (T *fetch, const T *source, int pe), \
            FETCH_NBI(T, _fetch, source, 0, 0))
#define TWS_AMO(T, N, F) TWS_OPERAND(F, T, N, _atomic_add, _atomic_fetch_add, _add) \
    TWS_CTX(F, void, N, _atomic_inc, (T *dest, int pe), POST(T, _add, 1)) \
    TWS_CTX(F, T, N, _atomic_fetch_inc, (T *dest, int pe), FETCH(T, _add, dest, 1, 0)) \
    TWS_CTX(F, void, N, _atomic_fetch_inc_nbi, (T *fetch, T *dest, int pe), \
            FETCH_NBI(T, _add, dest, 1, 0)) \
    TWS_CTX(F, T, N, _atomic_compare_swap, (T *dest, T cond, T value, int pe), \
            FETCH(T, _compare_swap, dest, value, cond)) \
    TWS_CTX(F, void, N, _atomic_compare_swap_nbi, (T *fetch, T *dest, T cond, T value, int pe), \
            FETCH_NBI(T, _compare_swap, dest, value, cond))
#define TWS_BITWISE_AMO(T, N, F) TWS_OPERAND(F, T, N, _atomic_and, _atomic_fetch_and, _and) \
    TWS_OPERAND(F, T, N, _atomic_or, _atomic_fetch_or, _or) \
    TWS_OPERAND(F, T, N, _atomic_xor, _atomic_fetch_xor, _xor)
#define TWS_OLD_EXTENDED_AMO(T, N, F) \
    F(T, N, _fetch, (const T *source, int pe), FETCH(T, _fetch, source, 0, 0)) \
    F(void, N, _set, (T *dest, T value, int pe), POST(T, _swap, value)) \
    F(T, N, _swap, (T *dest, T value, int pe), FETCH(T, _swap, dest, value, 0))
#define TWS_OLD_AMO(T, N, F) \
    F(void, N, _add, (T *dest, T value, int pe), POST(T, _add, value)) \
    F(void, N, _inc, (T *dest, int pe), POST(T, _add, 1)) \
    F(T, N, _fadd, (T *dest, T value, int pe), FETCH(T, _add, dest, value, 0)) \
    F(T, N, _finc, (T *dest, int pe), FETCH(T, _add, dest, 1, 0)) \
    F(T, N, _cswap, (T *dest, T cond, T value, int pe), FETCH(T, _compare_swap, dest, value, cond))

/* Waiting and testing. */

#define TWS_WAIT_SETS(F, T, N, R, op, blocks, V, operand, values) \
    F(R, N, op##_all##V, (T *ivars, size_t nelems, const int *status, int cmp, operand), \
      (R)SCAN(T, ALL, blocks, NULL, values)) \
    F(size_t, N, op##_any##V, (T *ivars, size_t nelems, const int *status, int cmp, operand), \
      SCAN(T, ANY, blocks, NULL, values)) \
    F(size_t, N, op##_some##V, (T *ivars, size_t nelems, size_t *indices, const int *status, \
      int cmp, operand), SCAN(T, SOME, blocks, indices, values))
#define TWS_WAIT(T, N, F) \
    F(void, N, _wait_until, (T *ivar, int cmp, T cmp_value), (void)WAIT(T, ivar, cmp)) \
    F(void, N, _wait, (T *ivar, T cmp_value), (void)WAIT(T, ivar, SHMEM_CMP_NE)) \
    F(int, N, _test, (T *ivar, int cmp, T cmp_value), TEST(T)) \
    TWS_WAIT_SETS(F, T, N, void, _wait_until, 1, , T cmp_value, ONE_VALUE) \
    TWS_WAIT_SETS(F, T, N, void, _wait_until, 1, _vector, const T *cmp_values, EACH_VALUE) \
    TWS_WAIT_SETS(F, T, N, int, _test, 0, , T cmp_value, ONE_VALUE) \
    TWS_WAIT_SETS(F, T, N, int, _test, 0, _vector, const T *cmp_values, EACH_VALUE)

/* Collectives, on teams and on active sets. */

#define TWS_ON_TEAM(F, T, N, S, W) \
    F(int, N, _broadcast##S, (shmem_team_t team, T *dest, const T *source, size_t nelems, \
      int PE_root), BROADCAST(TEAM, W)) \
    F(int, N, _collect##S, (shmem_team_t team, T *dest, const T *source, size_t nelems), \
      COLLECT(TEAM, W, 0)) \
    F(int, N, _fcollect##S, (shmem_team_t team, T *dest, const T *source, size_t nelems), \
      COLLECT(TEAM, W, 1)) \
    F(int, N, _alltoall##S, (shmem_team_t team, T *dest, const T *source, size_t nelems), \
      ALLTOALL(TEAM, W, 1, 1)) \
    F(int, N, _alltoalls##S, (shmem_team_t team, T *dest, const T *source, ptrdiff_t dst, \
      ptrdiff_t sst, size_t nelems), ALLTOALL(TEAM, W, dst, sst))
#define TWS_COLLECTIVE(T, N, F) TWS_ON_TEAM(F, T, N, , sizeof(T))
#define TWS_SET int PE_start, int logPE_stride, int PE_size
#define TWS_ON_SET(F, bits) \
    F(void, , _broadcast##bits, (void *dest, const void *source, size_t nelems, int PE_root, \
      TWS_SET, long *pSync), (void)BROADCAST(ACTIVE_SET, bits / 8)) \
    F(void, , _collect##bits, (void *dest, const void *source, size_t nelems, TWS_SET, \
      long *pSync), (void)COLLECT(ACTIVE_SET, bits / 8, 0)) \
    F(void, , _fcollect##bits, (void *dest, const void *source, size_t nelems, TWS_SET, \
      long *pSync), (void)COLLECT(ACTIVE_SET, bits / 8, 1)) \
    F(void, , _alltoall##bits, (void *dest, const void *source, size_t nelems, TWS_SET, \
      long *pSync), (void)ALLTOALL(ACTIVE_SET, bits / 8, 1, 1)) \
    F(void, , _alltoalls##bits, (void *dest, const void *source, ptrdiff_t dst, ptrdiff_t sst, \
      size_t nelems, TWS_SET, long *pSync), (void)ALLTOALL(ACTIVE_SET, bits / 8, dst, sst))

#define TWS_REDUCE(T, N, F, op) F(int, N, op##_reduce, (shmem_team_t team, T *dest, \
    const T *source, size_t nreduce), REDUCE(TEAM, T, combine##N##op))
#define TWS_TO_ALL(T, N, F, op) F(void, N, op##_to_all, (T *dest, const T *source, int nreduce, \
    TWS_SET, T *pWrk, long *pSync), (void)REDUCE(ACTIVE_SET, T, combine##N##op))
#define TWS_BITWISE(T, N, R, F) R(T, N, F, _and) R(T, N, F, _or) R(T, N, F, _xor)
#define TWS_ORDERED(T, N, R, F) R(T, N, F, _max) R(T, N, F, _min)
#define TWS_ARITHMETIC(T, N, R, F) R(T, N, F, _sum) R(T, N, F, _prod)
#define TWS_SAME(family) family
#define TWS_NONE(family) TWS_SKIP

/* The routines that have a generic name too. With TWS_NONE, only for the distinct types. */
#define TWS_TYPED_ROUTINES(F, ALIAS) \
    TWS_RMA_TYPES(TWS_RMA, ALIAS(TWS_RMA), F) \
    TWS_RMA_TYPES(TWS_COLLECTIVE, ALIAS(TWS_COLLECTIVE), F) \
    TWS_AMO_TYPES(TWS_AMO, ALIAS(TWS_AMO), F) \
    TWS_EXTENDED_AMO_TYPES(TWS_EXTENDED_AMO, ALIAS(TWS_EXTENDED_AMO), F) \
    TWS_BITWISE_AMO_TYPES(TWS_BITWISE_AMO, ALIAS(TWS_BITWISE_AMO), F) \
    TWS_AMO_TYPES(TWS_OLD_AMO, ALIAS(TWS_OLD_AMO), F) \
    TWS_EXTENDED_AMO_TYPES(TWS_OLD_EXTENDED_AMO, ALIAS(TWS_OLD_EXTENDED_AMO), F) \
    TWS_WAIT_TYPES(TWS_WAIT, ALIAS(TWS_WAIT), F) \
    TWS_BITWISE_TYPES(TWS_BITWISE, ALIAS(TWS_BITWISE), TWS_REDUCE, F) \
    TWS_RMA_TYPES(TWS_ORDERED, ALIAS(TWS_ORDERED), TWS_REDUCE, F) \
    TWS_ARITHMETIC_TYPES(TWS_ARITHMETIC, ALIAS(TWS_ARITHMETIC), TWS_REDUCE, F)

/* Functions on long, whose names are also generic. C++ has the overloads instead. */
#define TWS_LONG_ROUTINES(F) \
    F(void, , _wait_until, (long *ivar, int cmp, long cmp_value), (void)WAIT(long, ivar, cmp)) \
    F(void, , _wait, (long *ivar, long cmp_value), (void)WAIT(long, ivar, SHMEM_CMP_NE)) \
    F(long, , _swap, (long *dest, long value, int pe), FETCH(long, _swap, dest, value, 0))

#define TWS_OTHER_ROUTINES(F) \
    F(void, , _init, (void), tws_init(name)) \
    F(int, , _init_thread, (int requested, int *provided), \
      tws_init_thread(requested, provided, name)) \
    F(void, , _query_thread, (int *provided), tws_query_thread(provided, name)) \
    F(void, , _finalize, (void), tws_finalize(name)) \
    F(void, , _global_exit, (int status), tws_global_exit(status)) \
    F(int, , _my_pe, (void), tws_team_my_pe(SHMEM_TEAM_WORLD, name)) \
    F(int, , _n_pes, (void), tws_team_n_pes(SHMEM_TEAM_WORLD, name)) \
    F(int, , _pe_accessible, (int pe), pe >= 0 && pe < tws_team_n_pes(SHMEM_TEAM_WORLD, name)) \
    F(int, , _addr_accessible, (const void *addr, int pe), tws_addr_accessible(addr, pe, name)) \
    F(void *, , _ptr, (const void *dest, int pe), tws_ptr(dest, pe, name)) \
    F(void, , _info_get_version, (int *major, int *minor), \
      (void)(*major = SHMEM_MAJOR_VERSION, *minor = SHMEM_MINOR_VERSION)) \
    F(void, , _info_get_name, (char *vendor), (void)strcpy(vendor, SHMEM_VENDOR_STRING)) \
    F(void, , _pcontrol, (int level, ...), (void)0) \
    \
    F(void *, , _malloc, (size_t size), tws_allocate(size, 1, 0, name)) \
    F(void *, , _malloc_with_hints, (size_t size, long hints), tws_allocate(size, 1, 0, name)) \
    F(void *, , _calloc, (size_t count, size_t size), tws_allocate(bytes(count, size), 1, 1, name)) \
    F(void *, , _align, (size_t alignment, size_t size), tws_allocate(size, alignment, 0, name)) \
    F(void *, , _realloc, (void *ptr, size_t size), tws_realloc(ptr, size, name)) \
    F(void, , _free, (void *ptr), tws_free(ptr, name)) \
    \
    F(int, , _team_my_pe, (shmem_team_t team), tws_team_my_pe(team, name)) \
    F(int, , _team_n_pes, (shmem_team_t team), tws_team_n_pes(team, name)) \
    F(int, , _team_get_config, (shmem_team_t team, long config_mask, shmem_team_config_t *config), \
      tws_team_get_config(team, config_mask, config, name)) \
    F(int, , _team_translate_pe, (shmem_team_t src_team, int src_pe, shmem_team_t dest_team), \
      tws_team_translate_pe(src_team, src_pe, dest_team, name)) \
    F(int, , _team_split_strided, (shmem_team_t parent_team, int start, int stride, int size, \
      const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team), \
      tws_team_split_strided(parent_team, start, stride, size, config, config_mask, new_team, name)) \
    F(int, , _team_split_2d, (shmem_team_t parent_team, int xrange, \
      const shmem_team_config_t *xaxis_config, long xaxis_mask, shmem_team_t *xaxis_team, \
      const shmem_team_config_t *yaxis_config, long yaxis_mask, shmem_team_t *yaxis_team), \
      tws_team_split_2d(parent_team, xrange, xaxis_config, xaxis_mask, xaxis_team, yaxis_config, \
                        yaxis_mask, yaxis_team, name)) \
    F(void, , _team_destroy, (shmem_team_t team), tws_team_destroy(team, name)) \
    \
    F(int, , _ctx_create, (long options, shmem_ctx_t *ctx), \
      tws_ctx_create(SHMEM_TEAM_WORLD, options, ctx, name)) \
    F(int, , _team_create_ctx, (shmem_team_t team, long options, shmem_ctx_t *ctx), \
      tws_ctx_create(team, options, ctx, name)) \
    F(void, , _ctx_destroy, (shmem_ctx_t ctx), tws_ctx_destroy(ctx, name)) \
    F(int, , _ctx_get_team, (shmem_ctx_t ctx, shmem_team_t *team), \
      tws_ctx_get_team(ctx, team, name)) \
    F(void, , _fence, (void), tws_fence(name, ctx)) \
    F(void, , _ctx_fence, (shmem_ctx_t ctx), tws_fence(name, ctx)) \
    F(void, , _quiet, (void), tws_quiet(name, ctx)) \
    F(void, , _ctx_quiet, (shmem_ctx_t ctx), tws_quiet(name, ctx)) \
    \
    TWS_CONTIGUOUS(F, void, , mem, 1) TWS_SIZED(F, 8) TWS_SIZED(F, 16) TWS_SIZED(F, 32) \
    TWS_SIZED(F, 64) TWS_SIZED(F, 128) \
    F(uint64_t, , _signal_fetch, (const uint64_t *sig_addr), \
      tws_wait(sig_addr, KIND(uint64_t), SHMEM_CMP_GE, 0, name)) \
    F(uint64_t, , _signal_wait_until, (uint64_t *sig_addr, int cmp, uint64_t cmp_value), \
      WAIT(uint64_t, sig_addr, cmp)) \
    F(void, , _set_lock, (long *lock), tws_set_lock(lock, name)) \
    F(int, , _test_lock, (long *lock), tws_test_lock(lock, name)) \
    F(void, , _clear_lock, (long *lock), tws_clear_lock(lock, name)) \
    \
    F(void, , _barrier_all, (void), (void)tws_sync(WORLD, 1, name)) \
    F(void, , _sync_all, (void), (void)tws_sync(WORLD, 0, name)) \
    F(int, , _team_sync, (shmem_team_t team), tws_sync(TEAM, 0, name)) \
    F(void, , _barrier, (TWS_SET, long *pSync), (void)tws_sync(ACTIVE_SET, 1, name)) \
    F(void, , _sync, (TWS_SET, long *pSync), (void)tws_sync(ACTIVE_SET, 0, name)) \
    TWS_ON_TEAM(F, void, , mem, 1) TWS_ON_SET(F, 32) TWS_ON_SET(F, 64) \
    TWS_OLD_INTEGER_TYPES(TWS_BITWISE, , TWS_TO_ALL, F) \
    TWS_OLD_INTEGER_TYPES(TWS_ORDERED, , TWS_TO_ALL, F) \
    TWS_OLD_INTEGER_TYPES(TWS_ARITHMETIC, , TWS_TO_ALL, F) \
    TWS_REAL_TYPES(TWS_ORDERED, , TWS_TO_ALL, F) TWS_REAL_TYPES(TWS_ARITHMETIC, , TWS_TO_ALL, F) \
    TWS_COMPLEX_TYPES(TWS_ARITHMETIC, , TWS_TO_ALL, F)

/* Deprecated routines whose names lack the prefix: G(result, name, (parameters), body). */
#define TWS_UNPREFIXED_ROUTINES(G) \
    G(void, start_pes, (int npes), tws_init(name)) \
    G(int, _my_pe, (void), tws_team_my_pe(SHMEM_TEAM_WORLD, name)) \
    G(int, _num_pes, (void), tws_team_n_pes(SHMEM_TEAM_WORLD, name)) \
    G(void *, shmalloc, (size_t size), tws_allocate(size, 1, 0, name)) \
    G(void *, shmemalign, (size_t alignment, size_t size), tws_allocate(size, alignment, 0, name)) \
    G(void *, shrealloc, (void *ptr, size_t size), tws_realloc(ptr, size, name)) \
    G(void, shfree, (void *ptr), tws_free(ptr, name))

/* shmemx.h's, named after "shmemx". */
#define TWS_WAIT_THEN_SET(T, N, F) \
    F(T, N, _wait_then_set, (T *dest, int cmp, T cmp_value, T value, int pe), WAIT_THEN_SET(T))
#define TWS_EXTENSIONS(F) TWS_AMO_TYPES(TWS_WAIT_THEN_SET, TWS_WAIT_THEN_SET, F) \
    TWS_CTX(F, void, , _putmem_tagged, (void *dest, const void *source, size_t nelems, \
            uint64_t tag, int pe), tws_put_tagged(dest, source, nelems, tag, pe, name, ctx)) \
    F(int, , _tag_test, (shmemx_tag_t *arrival), tws_take_tag(arrival, 0, name)) \
    F(void, , _tag_wait, (shmemx_tag_t *arrival), (void)tws_take_tag(arrival, 1, name))

#endif
