/*
 * Functions as gcc leaves them when it splits or clones one, written in assembly so that every
 * compiler gives the same. main() calls each source function 3 times in each way that it has.
 */
#include <stdio.h>

#define FUNCTION(name, code)                                                              \
    ".text; .type " name ",@function; " name ": .cfi_startproc; " code "; .cfi_endproc; " \
    ".size " name ",.-" name "\n"
#define CALLING(name) \
    "push %rbx; .cfi_def_cfa_offset 16; call " name "; pop %rbx; .cfi_def_cfa_offset 8; ret"

#ifdef __x86_64__
__asm__(FUNCTION("jumper", "test %edi,%edi; jz 1f; jmp jumper.part.0; 1: ret") FUNCTION(
    "jumper.part.0", "mov %edi,%eax; ret") FUNCTION("caller", CALLING("caller.part.0"))
            FUNCTION("caller.part.0", "mov %edi,%eax; ret") FUNCTION("cloned.constprop.0.isra.0",
                                                                     "mov %edi,%eax; ret")
                FUNCTION("cloned.lto_priv.1",
                         "mov %esi,%eax; ret") FUNCTION("cloned.__uniq.123.llvm.456",
                                                        "mov %edx,%eax; ret")
                    FUNCTION("burner", "mov $100000000,%ecx; 1: dec %ecx; jnz 1b; jmp burner.cold")
                        FUNCTION("burner.cold", "mov $100000000,%ecx; 1: dec %ecx; jnz 1b; ret"));
#endif

#define DECLARE(function, symbol) void function(int) __asm__(symbol)
DECLARE(jumper, "jumper");
DECLARE(jumper_rest, "jumper.part.0");
DECLARE(caller, "caller");
DECLARE(caller_rest, "caller.part.0");
DECLARE(first_clone, "cloned.constprop.0.isra.0");
DECLARE(second_clone, "cloned.lto_priv.1");
DECLARE(third_clone, "cloned.__uniq.123.llvm.456");
DECLARE(burner, "burner");

int main(int argc, char **argv)
{
    (void)argv;
#ifdef __x86_64__
    for (int i = 0; i < 3; i++) {
        jumper(0);
        jumper(1);
        jumper_rest(1);
        caller(1);
        caller_rest(1);
        first_clone(1);
        second_clone(1);
        third_clone(1);
    }
    if (argc > 1)
        burner(0);
#endif
    puts("ok");
    return 0;
}
