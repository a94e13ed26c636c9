#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <asm/ptrace.h>
#include <cmocka.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "elf/probing/function_exits.h"
#include "elf/probing/usdt_arguments.h"

#define FUNCTION(name, body)                                                                  \
    ".type " name ",@function\n" name ": .cfi_startproc\n" body "\n.cfi_endproc\n.size " name \
    ",.-" name "\n"
__asm__(".pushsection .text\n" FUNCTION("hidden_ret", "mov $0xc3c3c3c3,%eax; ret") FUNCTION(
    "three_exits", "test %edi,%edi; js three_exits.cold; jz 1f; ret; 1: jmp hidden_ret")
            FUNCTION("three_exits.cold", "nop; ret") FUNCTION("with_data", "ret; .byte 0x90, 0xc3")
                FUNCTION("conditional", "jz hidden_ret; ret") FUNCTION(
                    "with_switch",
                    "movslq (%rdx,%rdi,4),%rax; add %rdx,%rax; jmp *%rax; ret") ".popsection");
__asm__(".pushsection .text\n" FUNCTION("late_entry", "endbr64; lock incl (%rdi); vzeroupper; ret")
            FUNCTION("loop_after_padding", "endbr64; 1: dec %edi; jg 1b; ret")
                FUNCTION("no_entry", "vzeroupper; 1: dec %edi; jg 1b; ret")
                    FUNCTION("counted", "nop; loop counted; ret") ".popsection");

static struct binary *self;

static const struct symbol *named(const char *name)
{
    const struct symbol *symbols;
    for (size_t i = binary_symbols(self, &symbols); i--;)
        if (!strcmp(symbols[i].name, name))
            return &symbols[i];
    abort();
}

static struct function_bounds bounds_of(const char *name, size_t exits)
{
    struct function_bounds bounds;
    assert_null(function_bounds(self, named(name), &bounds));
    assert_int_equal(bounds.exit_count, exits);
    return bounds;
}

static void exits_are_returns_and_tail_calls_also_in_the_cold_part(void **state)
{
    (void)state;
    struct function_bounds bounds = bounds_of("three_exits", 3);
    assert_true(bounds.exits[0].kind == EXIT_RETURN && bounds.exits[1].kind == EXIT_TAIL_CALL);
    assert_int_equal(bounds.exits[1].target, named("hidden_ret")->offset);
    assert_int_equal(bounds.exits[2].offset, named("three_exits.cold")->offset + 1);
    free(bounds.exits);
    for (int i = 0; i < 2; i++) {
        const struct symbol *function = named(i ? "hidden_ret" : "with_switch");
        bounds = bounds_of(function->name, 1);
        assert_int_equal(bounds.exits[0].offset, function->offset + function->size - 1);
        free(bounds.exits);
    }
    bounds = bounds_of("conditional", 2);
    assert_true(bounds.exits[0].condition == 4 && bounds.exits[1].condition == EXIT_ALWAYS);
    free(bounds.exits);
    assert_non_null(strstr(function_bounds(self, named("with_data"), &bounds), "data"));
}

static void the_entry_avoids_what_the_kernel_cannot_probe(void **state)
{
    (void)state;
    struct function_bounds bounds = bounds_of("late_entry", 1);
    assert_int_equal(bounds.entry, bounds.exits[0].offset);
    free(bounds.exits);
    bounds = bounds_of("loop_after_padding", 1);
    assert_int_equal(bounds.entry, named("loop_after_padding")->offset);
    free(bounds.exits);
    assert_non_null(strstr(function_bounds(self, named("no_entry"), &bounds), "starts with"));
    assert_non_null(strstr(function_bounds(self, named("counted"), &bounds), "leaves by"));
}

static void usdt_operands_become_registers_and_displacements(void **state)
{
    (void)state;
    struct usdt_probe probe = {.arguments =
                                   "-4@%r8d 1@%ah -8@$-5 8f@-16(%rsp,%rdi,4) 2@3+three_exits(%rip)",
                               .offset = named("hidden_ret")->offset};
    struct usdt_arguments parsed;
    const struct usdt_argument *a = parsed.items;
    assert_true(usdt_parse_arguments(self, &probe, &parsed));
    assert_int_equal(parsed.count, 5);
    assert_true(a[0].is_signed && a[0].size == 4 && a[0].base == offsetof(struct pt_regs, r8));
    assert_true(a[1].shift == 8 && a[1].base == offsetof(struct pt_regs, rax) && !a[1].in_memory);
    assert_true(a[2].displacement == -5 && a[2].base == USDT_NO_REGISTER && !a[2].in_memory);
    assert_true(a[3].is_float && a[3].in_memory && a[3].displacement == -16 && a[3].scale == 4);
    assert_true(a[3].base == offsetof(struct pt_regs, rsp) &&
                a[3].index == offsetof(struct pt_regs, rdi));
    assert_true(a[4].base == offsetof(struct pt_regs, rip) && a[4].displacement == 3 + 6);

    const char *bad[] = {"8f@%xmm0", "16@%rax", "8@%fs:8", "8@absent(%rip)", "8@(%rax", "@", "8@"};
    for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++) {
        probe.arguments = bad[i];
        assert_false(usdt_parse_arguments(self, &probe, &parsed));
        assert_non_null(strstr(parsed.error, bad[i]));
    }
}

int main(void)
{
    self = binary_open(open("/proc/self/exe", O_RDONLY));
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exits_are_returns_and_tail_calls_also_in_the_cold_part),
        cmocka_unit_test(the_entry_avoids_what_the_kernel_cannot_probe),
        cmocka_unit_test(usdt_operands_become_registers_and_displacements),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
