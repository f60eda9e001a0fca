/* Teams and contexts: numbering, refusals, limits and reuse. */
#include "check.h"

#define WORLD SHMEM_TEAM_WORLD

static int sum_of_pes(shmem_team_t team) {
    static int part, sum;
    part = me;
    CHECK(!shmem_int_sum_reduce(team, &sum, &part, 1));
    return sum;
}

static void strided(void) {
    static int heard = -1;
    shmem_team_config_t asked = {3}, given = {0};
    shmem_team_t team, inner, of_ctx;
    shmem_ctx_t ctx;
    int first = (pes - 1) % 2, size = (pes + 1) / 2;
    CHECK(!shmem_team_split_strided(WORLD, first, 2, size, &asked, SHMEM_TEAM_NUM_CONTEXTS, &team));
    if (me % 2 != first) {
        CHECK(team == SHMEM_TEAM_INVALID && shmem_team_my_pe(team) == -1 && shmem_team_n_pes(team) == -1);
        CHECK(shmem_team_create_ctx(team, 0, &ctx) && ctx == SHMEM_CTX_INVALID);
        CHECK(shmem_ctx_get_team(ctx, &of_ctx) && of_ctx == SHMEM_TEAM_INVALID);
        CHECK(shmem_team_split_strided(team, 0, 1, 1, NULL, 0, &inner) && inner == SHMEM_TEAM_INVALID);
        CHECK(shmem_team_get_config(team, 0, &given) && shmem_team_translate_pe(WORLD, 0, team) == -1);
    } else {
        CHECK(shmem_team_my_pe(team) == me / 2 && shmem_team_n_pes(team) == size);
        CHECK(!shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &given) && given.num_contexts == 3);
        EACH(pe, pes) CHECK(shmem_team_translate_pe(WORLD, pe, team) == (pe % 2 == first ? pe / 2 : -1));
        CHECK(!shmem_team_create_ctx(team, 0, &ctx) && !shmem_ctx_get_team(ctx, &of_ctx) && of_ctx == team);
        /* A context numbers PEs as its team does, and its end completes its puts. */
        shmem_ctx_int_p(ctx, &heard, me / 2, (me / 2 + 1) % size);
        shmem_ctx_destroy(ctx), shmem_team_sync(team);
        CHECK(heard == (me / 2 + size - 1) % size);
        CHECK(!shmem_team_split_strided(team, size - 1, 1, 1, NULL, 0, &inner));
        CHECK(me == pes - 1 ? sum_of_pes(inner) == me : inner == SHMEM_TEAM_INVALID);
        shmem_team_destroy(inner);
    }
    shmem_team_destroy(team);
    CHECK(shmem_team_split_strided(WORLD, 0, 1, pes + 1, NULL, 0, &team) && team == SHMEM_TEAM_INVALID);
    CHECK(shmem_team_split_strided(WORLD, -1, 1, 1, NULL, 0, &team));
    CHECK(shmem_team_split_strided(WORLD, 0, 1, 0, NULL, 0, &team));
}

static void grids(void) {
    for (int width = 1; width <= pes + 1; width++) {
        shmem_team_t row, column;
        int row_sum = 0, column_sum = 0;
        CHECK(!shmem_team_split_2d(WORLD, width, NULL, 0, &row, NULL, 0, &column));
        CHECK(shmem_team_my_pe(row) == me % width && shmem_team_my_pe(column) == me / width);
        EACH(pe, pes) row_sum += pe * (pe / width == me / width), column_sum += pe * (pe % width == me % width);
        CHECK(sum_of_pes(row) == row_sum && sum_of_pes(column) == column_sum);
        shmem_team_destroy(row), shmem_team_destroy(column);
    }
}

static void shared(void) {
    int *block = shmem_malloc(1), sum = 0;
    EACH(pe, pes) {
        int is_near = shmem_team_translate_pe(WORLD, pe, SHMEM_TEAM_SHARED) >= 0;
        CHECK(is_near == (shmem_ptr(block, pe) != NULL));
        sum += is_near * pe;
    }
    CHECK(sum_of_pes(SHMEM_TEAM_SHARED) == sum);
}

/* PE 0 has one team more, so the members' free slots differ. */
static void limits(void) {
    shmem_team_t teams[256], alone;
    int count = 0;
    CHECK(!shmem_team_split_strided(WORLD, 0, 1, 1, NULL, 0, &alone));
    while (count < 256 && !shmem_team_split_strided(WORLD, 0, 1, pes, NULL, 0, &teams[count])) count++;
    CHECK(count == 252 && teams[count] == SHMEM_TEAM_INVALID);
    EACH(i, count) CHECK(sum_of_pes(teams[i]) == pes * (pes - 1) / 2), shmem_team_destroy(teams[i]);
    shmem_team_destroy(alone);

    static shmem_ctx_t contexts[4096];
    for (count = 0; count < 4096 && !shmem_ctx_create(0, &contexts[count]);) count++;
    CHECK(count > 0 && count <= 4094 && contexts[count] == SHMEM_CTX_INVALID);
    EACH(i, count) shmem_ctx_destroy(contexts[i]);
}

/* Each leaves messages and a context behind, in a slot that the next one takes. */
static void reuse(void) {
    EACH(i, rounds(40)) {
        shmem_team_t team;
        shmem_ctx_t ctx;
        int first = i % pes;
        CHECK(!shmem_team_split_strided(WORLD, first, 1, pes - first, NULL, 0, &team));
        if (me < first) continue;
        CHECK(!shmem_team_create_ctx(team, 0, &ctx));
        EACH(j, 1 + i % 5) CHECK(sum_of_pes(team) == (pes - first) * (pes + first - 1) / 2);
        shmem_team_destroy(team);
    }
}

int main(void) {
    start();
    strided(), grids(), shared(), reuse();
    if (pes <= 2 && !is_guest()) limits();
    return finish();
}
