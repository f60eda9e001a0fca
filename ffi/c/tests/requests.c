/* Requests: one at a time, in sets, persistent, and with attributes. */
#include "pair.h"

#define PUT OP(.remote = peer, .bytes = "1234567", .length = 8, .tag = 3)
#define ADD OP(.action = TW_ADD, .remote = peer, .offset = 8, .value = 1)

static void one(void) {
    tw_request_t request;
    tw_status_t status;
    tw_kind_t kind;
    OK(tw_request(context, PUT, &request));
    OK(tw_request_kind(&request, &kind));
    CHECK(kind.family == TW_CLASS_RMA && kind.opcode == TW_OPCODE_PUT && !kind.is_persistent);
    OK(tw_request_wait(&request, TW_DRIVING(context), &status));
    CHECK(!request && status.rank == other && status.tag == 3 && status.length == 8);
    CHECK(status.fields == (TW_FIELD_RANK | TW_FIELD_TAG | TW_FIELD_LENGTH));
    FAILS(TW_MISUSE, tw_request_wait(&request, NULL, NULL));
    FAILS(TW_INVALID_ARGUMENT, tw_request_kind(&request, &kind));

    EVENTUALLY(tw_try_request(context, ADD, &request));
    EVENTUALLY(tw_request_test(&request, TW_DRIVING(context), &status));
    CHECK(status.kind.opcode == TW_OPCODE_FETCH_ADD && status.fields & TW_FIELD_VALUE);
}

static void fill(tw_request_t *set) {
    set[0] = NULL;
    OK(tw_batch_begin(context));
    OK(tw_request(context, PUT, &set[1]));
    OK(tw_batch_end(context));
    OK(tw_request_flush(context, &set[2]));
    OK(tw_request_barrier(engine, context, &set[3]));
}

static void sets(void) {
    tw_request_t set[4];
    tw_status_t statuses[4];
    size_t index, retired, indices[4], sum = 0;
    const tw_wait_t *wait = TW_DRIVING(context);
    fill(set);
    OK(tw_requests_wait_all(set, 4, wait, statuses));
    CHECK(statuses[2].kind.opcode == TW_OPCODE_FLUSH);
    CHECK(statuses[3].kind.family == TW_CLASS_COLLECTIVE);
    fill(set);
    EVENTUALLY(tw_requests_test_all(set, 4, wait, NULL));
    fill(set);
    OK(tw_requests_wait_any(set, 4, wait, &sum, statuses));
    while (set[1] || set[2] || set[3]) {
        OK(tw_requests_test_any(set, 4, wait, &index, NULL));
        sum += index == TW_NONE ? 0 : index;
    }
    OK(tw_requests_wait_any(set, 4, wait, &index, NULL));
    CHECK(sum == 6 && index == TW_NONE);
    fill(set);
    OK(tw_requests_wait_some(set, 4, wait, &sum, indices, statuses));
    CHECK(sum > 0 && !set[indices[0]] && statuses[0].error == TW_OK);
    for (; sum < 3; sum += retired) OK(tw_requests_test_some(set, 4, wait, &retired, NULL, NULL));
}

static void persistent(void) {
    tw_request_t set[3];
    tw_status_t statuses[3];
    OK(tw_persistent(context, ADD, &set[0]));
    OK(tw_persistent_flush(context, &set[1]));
    OK(tw_persistent_barrier(engine, context, &set[2]));
    for (uint64_t round = 1; round < 4; round++) {
        CHECK(!tw_request_is_active(&set[0]));
        EVENTUALLY(tw_request_try_start(context, &set[0]));
        FAILS(TW_MISUSE, tw_request_start(context, &set[0]));
        OK(tw_request_start(context, &set[1]));
        OK(tw_request_start(context, &set[2]));
        OK(tw_requests_wait_all(set, 3, TW_DRIVING(context), statuses));
        CHECK(statuses[0].value == round && statuses[0].kind.is_persistent);
    }
    for (int index = 0; index < 3; index++) tw_request_free(&set[index]);
    CHECK(!set[0]);
}

static void destroy(void *value, const tw_status_t *status, void *data) {
    CHECK(data == engine);
    *(int *)value += status ? 10 + status->error : 1;
}

static void attributes(void) {
    tw_key_t *key;
    tw_request_t request;
    int deleted = 0, retired = 0;
    void *value;
    OK(tw_key_create(destroy, engine, &key));
    OK(tw_persistent(context, PUT, &request));
    OK(tw_attribute_set(&request, key, &deleted));
    CHECK(tw_attribute_get(&request, key, &value) && value == &deleted);
    CHECK(tw_attribute_delete(&request, key) && !tw_attribute_get(&request, key, NULL));
    tw_request_free(&request);
    FAILS(TW_MISUSE, tw_attribute_set(&request, key, &deleted));
    OK(tw_request(context, PUT, &request));
    OK(tw_attribute_set(&request, key, &retired));
    tw_key_free(key);
    OK(tw_request_wait(&request, TW_DRIVING(context), NULL));
    CHECK(deleted == 1 && retired == 10);
}

int main(void) {
    begin(NULL);
    one();
    sets();
    persistent();
    attributes();
    return end();
}
