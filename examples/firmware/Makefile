# make [run] [CTFKIT=path/to/ctfkit] [PLATFORMS=directory] [OUT=directory]
CTFKIT = ../../build/ctfkit
PLATFORMS = ../../platforms
OUT = ../../build/firmware
CFLAGS = -std=c99 -Os -mcpu=cortex-m3 -mthumb -mno-unaligned-access -ffreestanding \
         -ffunction-sections -Wall -Wextra -Wconversion -pedantic -Werror
RING_SIZE = 1024

$(OUT)/firmware.elf: main.c string.c board.ld $(OUT)/barectf.c
	arm-none-eabi-gcc $(CFLAGS) -I$(OUT) -I$(PLATFORMS) $(filter %.c,$^) \
	    -nostdlib -T board.ld -Wl,--gc-sections -o $@

$(OUT)/barectf.c: config.yaml
	mkdir -p $(OUT)/uart $(OUT)/ring
	$(CTFKIT) generate config.yaml -c $(OUT) -H $(OUT) -m $(OUT)/uart
	cp $(OUT)/uart/metadata $(OUT)/ring

# QEMU backs the board's external RAM with a file, which substitutes for a debugger's memory dump.
.PHONY: run
run: $(OUT)/firmware.elf
	qemu-system-arm -machine mps2-an385,memory-backend=ram -kernel $< -no-reboot \
	    -display none -monitor none -serial file:$(OUT)/uart/stream \
	    -object memory-backend-file,id=ram,size=16M,share=on,mem-path=$(OUT)/ram
	head -c $(RING_SIZE) $(OUT)/ram >$(OUT)/ring/stream
