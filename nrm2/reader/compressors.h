/* A whole file that a general compressor has packed is refused with words that name the program. */
#pragma once

/* The text of that NRM2_DAMAGE_FOREIGN. The program's name follows; its -dc unpacks the file. */
#define NRM2_COMPRESSED_WITH "not an NRM2 trace: it is compressed with "
