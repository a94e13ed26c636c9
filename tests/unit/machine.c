/* What is concluded from the kernel's version. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "loader/common/machine.h"

static void kernels_that_lock_while_they_copy_are_known(void **unused)
{
    (void)unused;
    assert_true(kernel_copies_unsafely("6.1.25-37.47.amzn2023.x86_64", "#1 SMP"));
    assert_true(kernel_copies_unsafely("6.1.9", "#1 SMP"));
    assert_true(kernel_copies_unsafely("6.2.0-39-generic", "#40-Ubuntu SMP"));
    assert_true(kernel_copies_unsafely("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
    assert_false(kernel_copies_unsafely("6.1.0-40-amd64", "#1 SMP Debian 6.1.153-1 (2025-09-20)"));
    assert_false(kernel_copies_unsafely("6.1.112-122.189.amzn2023.x86_64", "#1 SMP"));
    assert_false(kernel_copies_unsafely("6.12.48", "#1 SMP"));
    assert_false(kernel_copies_unsafely("6.20.1", "#1 SMP"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_that_lock_while_they_copy_are_known),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
