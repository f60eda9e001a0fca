/* The profiling interface: each routine has a second name that starts with p. A profiler defines
 * the first, and calls the second. */
#ifndef TWS_PSHMEM_H
#define TWS_PSHMEM_H

#include "shmem.h"

#define TWS_DECLARE_P(R, N, op, parameters, body) R pshmem##N##op parameters;
#define TWS_DECLARE_UNPREFIXED_P(R, name, parameters, body) R p##name parameters;

#ifdef __cplusplus
extern "C" {
#endif

TWS_TYPED_ROUTINES(TWS_DECLARE_P, TWS_SAME)
TWS_LONG_ROUTINES(TWS_DECLARE_P)
TWS_OTHER_ROUTINES(TWS_DECLARE_P)
TWS_UNPREFIXED_ROUTINES(TWS_DECLARE_UNPREFIXED_P)

#ifdef __cplusplus
}
#endif

#endif
