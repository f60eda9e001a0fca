/* tagwire's additions to OpenSHMEM.
 *
 * TYPE shmemx_TYPENAME_wait_then_set(TYPE *dest, int cmp, TYPE cmp_value, TYPE value, int pe)
 *     Waits until dest on pe compares as asked, sets it to value in the same atomic step, and returns
 *     what it held. For the standard AMO types; shmemx_wait_then_set is the generic name.
 *
 * void shmemx_putmem_tagged(void *dest, const void *source, size_t nelems, uint64_t tag, int pe)
 * void shmemx_ctx_putmem_tagged(shmem_ctx_t ctx, ...)
 *     As shmem_putmem. Once the bytes have arrived, pe can take the tag. It waits while pe has
 *     left 512 or more of this context's tags untaken.
 *
 * int shmemx_tag_test(shmemx_tag_t *arrival)
 * void shmemx_tag_wait(shmemx_tag_t *arrival)
 *     Take the next tag; the test returns 0 if there is none. One context's tags keep their order.
 */
#ifndef TWS_SHMEMX_H
#define TWS_SHMEMX_H

#include "shmem.h"

typedef struct {
    uint64_t tag;
    size_t nelems;
    /* The sender, in SHMEM_TEAM_WORLD. */
    int pe;
} shmemx_tag_t;

#define TWS_DECLARE_X(R, N, op, parameters, body) \
    R shmemx##N##op parameters; R pshmemx##N##op parameters;

#ifdef __cplusplus
#define TWS_OVERLOAD_X(R, N, op, parameters, body) R shmemx##op parameters __asm__("shmemx" #N #op);
extern "C" {
TWS_EXTENSIONS(TWS_DECLARE_X)
}
extern "C++" {
TWS_AMO_TYPES(TWS_WAIT_THEN_SET, TWS_SKIP, TWS_OVERLOAD_X)
}
#else
TWS_EXTENSIONS(TWS_DECLARE_X)
#endif

#ifdef TWS_CHOICES
#define shmemx_wait_then_set(dest, ...) \
    _Generic(dest, TWS_CHOICES(TWS_AMO_TYPES, shmemx, _wait_then_set))(dest, __VA_ARGS__)
#endif

#endif
