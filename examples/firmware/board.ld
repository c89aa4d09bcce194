MEMORY {
    CODE (rx) : ORIGIN = 0, LENGTH = 256K
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 64K
    EXTERNAL (rw) : ORIGIN = 0x21000000, LENGTH = 16M
}

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > CODE
    /* QEMU loads initialised data in place. On a board, copy it from flash. */
    .data : { *(.data*) } > RAM
    .bss : { bss_start = .; *(.bss*) bss_end = .; } > RAM
    .trace (NOLOAD) : { *(.trace) } > EXTERNAL
}

stack_top = ORIGIN(RAM) + LENGTH(RAM);
uart = 0x40004000;
systick = 0xe000e010;
reset_control = 0xe000ed0c;
configuration_control = 0xe000ed14;
