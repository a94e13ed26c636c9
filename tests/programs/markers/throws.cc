// Leaves spans by an exception, and takes a reference through SWTRACE_CALL.
#include <swtrace.h>

static int &same(int &value)
{
    return value;
}

static void fail(int depth)
{
    SWTRACE_SPAN("fail");
    if (depth == 0)
        throw depth;
    fail(depth - 1);
}

int main()
{
    int value = 1;
    try {
        SWTRACE_CALL(fail, 1);
    } catch (int thrown) {
        SWTRACE_CALL(same, value) = thrown;
    }
    return value;
}
