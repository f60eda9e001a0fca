/* The specification's tables of types, kept apart from shmem-table.h so that a gap there shows.
 * Tests that include this are built three times: with typed names, C11's generic ones and C++'s. */

#define OLD_AMO_TYPES(X) X(int, _int) X(long, _long) X(long long, _longlong)
#define FLOAT_TYPES(X) X(float, _float) X(double, _double)
#define REAL_TYPES(X) FLOAT_TYPES(X) X(long double, _longdouble)
#define COMPLEX_TYPES(X) X(complexf, _complexf) X(complexd, _complexd)
#define BITWISE_AMO_TYPES(X) \
    X(unsigned, _uint) X(unsigned long, _ulong) X(unsigned long long, _ulonglong) \
    X(int32_t, _int32) X(int64_t, _int64) X(uint32_t, _uint32) X(uint64_t, _uint64)
#define AMO_TYPES(X) OLD_AMO_TYPES(X) BITWISE_AMO_TYPES(X) X(size_t, _size) X(ptrdiff_t, _ptrdiff)
#define WAIT_TYPES(X) AMO_TYPES(X) X(short, _short) X(unsigned short, _ushort)
#define SMALL_TYPES(X) X(unsigned char, _uchar) \
    X(int8_t, _int8) X(int16_t, _int16) X(uint8_t, _uint8) X(uint16_t, _uint16)
#define RMA_TYPES(X) WAIT_TYPES(X) SMALL_TYPES(X) REAL_TYPES(X) X(char, _char) X(signed char, _schar)
#define BITWISE_REDUCE_TYPES(X) \
    BITWISE_AMO_TYPES(X) SMALL_TYPES(X) X(unsigned short, _ushort) X(size_t, _size)

__extension__ typedef float _Complex complexf;
__extension__ typedef double _Complex complexd;

#if defined __cplusplus || __STDC_VERSION__ >= 201112L
#define NAME(prefix, N, op) prefix##op
#define CTX_NAME(N, op) shmem##op
#else
#define NAME(prefix, N, op) prefix##N##op
#define CTX_NAME(N, op) shmem_ctx##N##op
#endif

#define CALL(N, op, ...) NAME(shmem, N, op)(__VA_ARGS__)
/* On the caller's `ctx`, or if that is the default one, by the routine that takes none. */
#define ON_CTX(N, op, ...) \
    (ctx == SHMEM_CTX_DEFAULT ? CALL(N, op, __VA_ARGS__) : CTX_NAME(N, op)(ctx, __VA_ARGS__))
#define SETTLE() (shmem_ctx_quiet(ctx), shmem_barrier_all())

/* Only the width of a type reaches the wire, so a reduced run takes one of each. */
static inline int is_due(size_t *seen, size_t width) {
    int is_new = !(*seen & width);
    *seen |= width;
    return is_new || !is_reduced();
}

/* It fills the type's width, and has a fraction if the type can. */
#define VALUE(T, n) ((T)((T)0.5 != 0 ? (T)((n) + 0.25) : (T)(0x8182838485868700u + (unsigned)(n))))
