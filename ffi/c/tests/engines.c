/* Settings, devices, a shared context, and further engines that a host starts and that end. */
#include "pair.h"

#include <pthread.h>

static int gather(const void *mine, void *all, size_t length, void *host) {
    return tw_allgather(host, mine, length, all, 2 * length, NULL, NULL);
}

static tw_engine_t *join(void) {
    tw_engine_t *joined;
    TW_INIT(tw_host_t, host);
    host.rank = me, host.ranks = 2, host.allgather = gather, host.data = engine;
    OK(tw_join(&host, NULL, &joined));
    CHECK(tw_rank(joined) == me);
    OK(tw_barrier(joined, NULL));
    meet();

    tw_engine_t *failed;
    host.data = NULL;
    FAILS(TW_START_FAILED, tw_join(&host, NULL, &failed));
    host.address = "nonsense";
    FAILS(TW_INVALID_ARGUMENT, tw_join(&host, NULL, &failed));
    return joined;
}

static void settings_by_name(void) {
    tw_settings_t *settings;
    char value[8];
    OK(tw_settings_create(&settings));
    OK(tw_settings_get(settings, "progress", value, sizeof value));
    CHECK(!strcmp(value, "caller"));
    FAILS(TW_WRONG_LENGTH, tw_settings_get(settings, "progress", value, 6));
    FAILS(TW_BAD_SETTING, tw_settings_set(settings, "progres", "spin"));
    CHECK(strstr(tw_last_message(), "did you mean"));
    tw_settings_free(settings);

    OK(tw_settings_from_env(&settings));
    OK(tw_settings_set(settings, "progress", "sleep"));
    begin(settings);
    tw_settings_free(settings);
    OK(tw_settings_get(tw_engine_settings(engine), "progress", value, sizeof value));
    CHECK(!strcmp(value, "sleep"));
}

static void devices(void) {
    tw_nic_t nic, probed;
    tw_device_t device;
    tw_port_t port;
    tw_gid_t gid;
    tw_transport_t transport;
    size_t count;
    bool is_same;
    OK(tw_is_same_node(engine, other, &is_same));
    OK(tw_transport_to(engine, other, &transport));
    CHECK(is_same);
    if (transport == TW_TRANSPORT_SHM) {
        FAILS(TW_NO_DEVICE, tw_engine_nic(engine, &nic));
        CHECK(!tw_uses_nic_atomics(engine) && tw_remote_is_mapped(peer));
        CHECK(!tw_uses_direct_path(engine) && !tw_uses_masked_atomics(engine));
        return;
    }
    CHECK(tw_uses_direct_path(engine) || !tw_uses_masked_atomics(engine));
    OK(tw_engine_nic(engine, &nic));
    OK(tw_probe(NULL, &probed));
    CHECK(!strcmp(nic.device.name, probed.device.name) && nic.port.is_active && nic.mtu >= 256);
    OK(tw_device_count(&count));
    OK(tw_device_info(0, &device));
    OK(tw_port_info(0, 0, &port));
    OK(tw_gid_info(0, 0, 0, &gid));
    CHECK(device.name[0] && port.number == 1 && port.is_roce == (gid.roce_version > 0));
    FAILS(TW_INVALID_ARGUMENT, tw_device_info(count, &device));
}

static void *add_often(void *shared) {
    tw_context_t *locked, *again;
    CHECK(tw_last_error() == TW_OK);
    for (int round = 0; round < 50; round++) {
        FAILS(TW_MISUSE, tw_shared_unlock(shared));
        OK(tw_shared_lock(shared, &locked));
        FAILS(TW_MISUSE, tw_shared_lock(shared, &again));
        OK(tw_add(locked, peer, 0, 1));
        OK(tw_shared_unlock(shared));
    }
    return NULL;
}

static void shared_context(void) {
    tw_context_t *own;
    tw_shared_t *shared;
    tw_engine_t *stranger = join();
    pthread_t threads[2];
    OK(tw_context_create(engine, 0, &own));
    FAILS(TW_MISUSE, tw_share(stranger, own, &shared));
    tw_engine_free(stranger);
    OK(tw_share(engine, own, &shared));
    for (int at = 0; at < 2; at++) CHECK(!pthread_create(&threads[at], NULL, add_often, shared));
    for (int at = 0; at < 2; at++) CHECK(!pthread_join(threads[at], NULL));
    OK(tw_word_wait(region, 0, TW_U64, TW_EQUAL, 100, NULL, NULL));
    tw_shared_free(shared);
}

static void endings(void) {
    size_t count, dead[2];
    tw_engine_t *ended = join();
    OK(tw_acknowledge_deaths(ended, dead, 2, &count));
    CHECK(count == 0);
    if (me == 0) OK(tw_end_job(ended, 7));
    FAILS(TW_JOB_ENDED, tw_barrier(ended, NULL));
    CHECK(tw_last_status() == 7 && tw_last_rank() == 0);
    tw_engine_free(ended);

    /* Rank 1 leaves the first job, and so is dead only to the second. */
    tw_engine_t *abandoned = join();
    end();
    if (me == 1) _exit(0);
    FAILS(TW_PEER_DEAD, tw_barrier(abandoned, NULL));
    OK(tw_acknowledge_deaths(abandoned, dead, 2, &count));
    CHECK(count == 1 && dead[0] == 1 && tw_last_rank() == 1);
    tw_engine_free(abandoned);
}

int main(void) {
    settings_by_name();
    devices();
    shared_context();
    endings();
    return 0;
}
