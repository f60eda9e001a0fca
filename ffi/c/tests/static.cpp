// The header's macros in C++, and the static library.
#include "pair.h"

int main() {
    begin(nullptr);
    TW_INIT(tw_op_t, op);
    op.action = TW_ADD;
    op.remote = peer;
    op.value = 3;
    OK(tw_post(context, &op));
    meet();
    CHECK(words[0] == 3);
    return end();
}
