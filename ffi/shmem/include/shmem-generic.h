/* The type-generic names: C11 selections and C++ overloads. Include shmem.h rather than this. */
#ifndef TWS_GENERIC_H
#define TWS_GENERIC_H

#ifdef __cplusplus

/* Each overload is another name for the typed routine, so a profiler sees its calls too. */
#define TWS_OVERLOAD(R, N, op, parameters, body) \
    TWS_DIRECT R shmem##op parameters __asm__("shmem" #N #op);
extern "C++" {
TWS_TYPED_ROUTINES(TWS_OVERLOAD, TWS_NONE)
int shmem_sync(shmem_team_t team) __asm__("shmem_team_sync");
}

#elif defined __STDC_VERSION__ && __STDC_VERSION__ >= 201112L

/* Chosen for a type that the routine does not have. It takes no argument, so the call is an error. */
void shmem_has_no_routine_for_this_type(void);

#define TWS_FIRST(first, ...) first
#define TWS_SECOND(first, second, ...) second
#define TWS_CHOICE(T, N, prefix, op) \
    T *: prefix##N##op, const T *: prefix##N##op, volatile T *: prefix##N##op,
#define TWS_CHOICES(types, prefix, op) \
    types(TWS_CHOICE, TWS_SKIP, prefix, op) default: shmem_has_no_routine_for_this_type
#define TWS_BY_FIRST(types, op, ...) \
    _Generic(TWS_FIRST(__VA_ARGS__, 0), TWS_CHOICES(types, shmem, op))(__VA_ARGS__)
#define TWS_BY_SECOND(types, op, ...) \
    _Generic(TWS_SECOND(__VA_ARGS__, 0), TWS_CHOICES(types, shmem, op))(__VA_ARGS__)
#define TWS_WITH_CTX(types, op, ...) \
    _Generic(TWS_FIRST(__VA_ARGS__, 0), \
        shmem_ctx_t: _Generic(TWS_SECOND(__VA_ARGS__, 0), TWS_CHOICES(types, shmem_ctx, op)), \
        TWS_CHOICES(types, shmem, op))(__VA_ARGS__)

#define shmem_put(...) TWS_WITH_CTX(TWS_RMA_TYPES, _put, __VA_ARGS__)
#define shmem_get(...) TWS_WITH_CTX(TWS_RMA_TYPES, _get, __VA_ARGS__)
#define shmem_put_nbi(...) TWS_WITH_CTX(TWS_RMA_TYPES, _put_nbi, __VA_ARGS__)
#define shmem_get_nbi(...) TWS_WITH_CTX(TWS_RMA_TYPES, _get_nbi, __VA_ARGS__)
#define shmem_put_signal(...) TWS_WITH_CTX(TWS_RMA_TYPES, _put_signal, __VA_ARGS__)
#define shmem_put_signal_nbi(...) TWS_WITH_CTX(TWS_RMA_TYPES, _put_signal_nbi, __VA_ARGS__)
#define shmem_iput(...) TWS_WITH_CTX(TWS_RMA_TYPES, _iput, __VA_ARGS__)
#define shmem_iget(...) TWS_WITH_CTX(TWS_RMA_TYPES, _iget, __VA_ARGS__)
#define shmem_p(...) TWS_WITH_CTX(TWS_RMA_TYPES, _p, __VA_ARGS__)
#define shmem_g(...) TWS_WITH_CTX(TWS_RMA_TYPES, _g, __VA_ARGS__)
#define shmem_atomic_fetch(...) TWS_WITH_CTX(TWS_EXTENDED_AMO_TYPES, _atomic_fetch, __VA_ARGS__)
#define shmem_atomic_fetch_nbi(...) \
    TWS_WITH_CTX(TWS_EXTENDED_AMO_TYPES, _atomic_fetch_nbi, __VA_ARGS__)
#define shmem_atomic_set(...) TWS_WITH_CTX(TWS_EXTENDED_AMO_TYPES, _atomic_set, __VA_ARGS__)
#define shmem_atomic_swap(...) TWS_WITH_CTX(TWS_EXTENDED_AMO_TYPES, _atomic_swap, __VA_ARGS__)
#define shmem_atomic_swap_nbi(...) \
    TWS_WITH_CTX(TWS_EXTENDED_AMO_TYPES, _atomic_swap_nbi, __VA_ARGS__)
#define shmem_atomic_add(...) TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_add, __VA_ARGS__)
#define shmem_atomic_fetch_add(...) TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_fetch_add, __VA_ARGS__)
#define shmem_atomic_fetch_add_nbi(...) \
    TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_fetch_add_nbi, __VA_ARGS__)
#define shmem_atomic_inc(...) TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc(...) TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_fetch_inc, __VA_ARGS__)
#define shmem_atomic_fetch_inc_nbi(...) \
    TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_fetch_inc_nbi, __VA_ARGS__)
#define shmem_atomic_compare_swap(...) \
    TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_compare_swap, __VA_ARGS__)
#define shmem_atomic_compare_swap_nbi(...) \
    TWS_WITH_CTX(TWS_AMO_TYPES, _atomic_compare_swap_nbi, __VA_ARGS__)
#define shmem_atomic_and(...) TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_and, __VA_ARGS__)
#define shmem_atomic_fetch_and(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_and, __VA_ARGS__)
#define shmem_atomic_fetch_and_nbi(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_and_nbi, __VA_ARGS__)
#define shmem_atomic_or(...) TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_or, __VA_ARGS__)
#define shmem_atomic_fetch_or(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_or, __VA_ARGS__)
#define shmem_atomic_fetch_or_nbi(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_or_nbi, __VA_ARGS__)
#define shmem_atomic_xor(...) TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_xor, __VA_ARGS__)
#define shmem_atomic_fetch_xor_nbi(...) \
    TWS_WITH_CTX(TWS_BITWISE_AMO_TYPES, _atomic_fetch_xor_nbi, __VA_ARGS__)

#define shmem_fetch(...) TWS_BY_FIRST(TWS_EXTENDED_AMO_TYPES, _fetch, __VA_ARGS__)
#define shmem_set(...) TWS_BY_FIRST(TWS_EXTENDED_AMO_TYPES, _set, __VA_ARGS__)
#define shmem_swap(...) TWS_BY_FIRST(TWS_EXTENDED_AMO_TYPES, _swap, __VA_ARGS__)
#define shmem_add(...) TWS_BY_FIRST(TWS_AMO_TYPES, _add, __VA_ARGS__)
#define shmem_inc(...) TWS_BY_FIRST(TWS_AMO_TYPES, _inc, __VA_ARGS__)
#define shmem_fadd(...) TWS_BY_FIRST(TWS_AMO_TYPES, _fadd, __VA_ARGS__)
#define shmem_finc(...) TWS_BY_FIRST(TWS_AMO_TYPES, _finc, __VA_ARGS__)
#define shmem_cswap(...) TWS_BY_FIRST(TWS_AMO_TYPES, _cswap, __VA_ARGS__)
#define shmem_wait(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _wait, __VA_ARGS__)
#define shmem_wait_until(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until, __VA_ARGS__)
#define shmem_wait_until_all(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_all, __VA_ARGS__)
#define shmem_wait_until_any(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_any, __VA_ARGS__)
#define shmem_wait_until_some(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_some, __VA_ARGS__)
#define shmem_wait_until_all_vector(...) \
    TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_all_vector, __VA_ARGS__)
#define shmem_wait_until_any_vector(...) \
    TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_any_vector, __VA_ARGS__)
#define shmem_wait_until_some_vector(...) \
    TWS_BY_FIRST(TWS_WAIT_TYPES, _wait_until_some_vector, __VA_ARGS__)
#define shmem_test(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test, __VA_ARGS__)
#define shmem_test_all(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_all, __VA_ARGS__)
#define shmem_test_any(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_any, __VA_ARGS__)
#define shmem_test_some(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_some, __VA_ARGS__)
#define shmem_test_all_vector(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_all_vector, __VA_ARGS__)
#define shmem_test_any_vector(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_any_vector, __VA_ARGS__)
#define shmem_test_some_vector(...) TWS_BY_FIRST(TWS_WAIT_TYPES, _test_some_vector, __VA_ARGS__)

#define shmem_broadcast(...) TWS_BY_SECOND(TWS_RMA_TYPES, _broadcast, __VA_ARGS__)
#define shmem_collect(...) TWS_BY_SECOND(TWS_RMA_TYPES, _collect, __VA_ARGS__)
#define shmem_fcollect(...) TWS_BY_SECOND(TWS_RMA_TYPES, _fcollect, __VA_ARGS__)
#define shmem_alltoall(...) TWS_BY_SECOND(TWS_RMA_TYPES, _alltoall, __VA_ARGS__)
#define shmem_alltoalls(...) TWS_BY_SECOND(TWS_RMA_TYPES, _alltoalls, __VA_ARGS__)
#define shmem_max_reduce(...) TWS_BY_SECOND(TWS_RMA_TYPES, _max_reduce, __VA_ARGS__)
#define shmem_min_reduce(...) TWS_BY_SECOND(TWS_RMA_TYPES, _min_reduce, __VA_ARGS__)
#define shmem_and_reduce(...) TWS_BY_SECOND(TWS_BITWISE_TYPES, _and_reduce, __VA_ARGS__)
#define shmem_or_reduce(...) TWS_BY_SECOND(TWS_BITWISE_TYPES, _or_reduce, __VA_ARGS__)
#define shmem_xor_reduce(...) TWS_BY_SECOND(TWS_BITWISE_TYPES, _xor_reduce, __VA_ARGS__)
#define shmem_sum_reduce(...) TWS_BY_SECOND(TWS_ARITHMETIC_TYPES, _sum_reduce, __VA_ARGS__)
#define shmem_prod_reduce(...) TWS_BY_SECOND(TWS_ARITHMETIC_TYPES, _prod_reduce, __VA_ARGS__)

#define shmem_sync(...) \
    _Generic(TWS_FIRST(__VA_ARGS__, 0), shmem_team_t: shmem_team_sync, default: shmem_sync)(__VA_ARGS__)

#endif
#endif
