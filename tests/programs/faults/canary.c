/*
 * A program to copy over a probed one. Its code is a megabyte of one byte, so a breakpoint that the
 * kernel still has for the other program lands in there. It fails if it finds one.
 */
#include <err.h>

#define SIZE 0x100000
#define FILLING 0x55
#define TEXT(number) #number
#define FILL(size, byte) ".fill " TEXT(size) ", 1, " TEXT(byte)

extern const volatile unsigned char filling[SIZE];
__asm__(".pushsection .text.unlikely\nfilling: " FILL(SIZE, FILLING) "\n.popsection");

int main(void)
{
    for (int i = 0; i < SIZE; i++) {
        if (filling[i] != FILLING)
            errx(1, "my code has been changed, %d bytes in", i);
    }
    return 0;
}
