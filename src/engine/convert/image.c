/* Embeds this folder's fat binary, from the build folder. */
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        ".globl convert_image\n"
        ".hidden convert_image\n"
        "convert_image:\n"
        ".incbin \"src/engine/convert/kernels.fatbin\"\n"
        ".popsection\n");
