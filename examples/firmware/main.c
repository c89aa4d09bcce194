/* Firmware for the MPS2 AN385 board, a Cortex-M3 that QEMU emulates. It traces to the UART and to
 * a ring in RAM, and then crashes. */
#include "barectf.h"
#include "ctfkit_ring.h"
#include "ctfkit_sink.h"

enum { PACKET_SIZE = 256, RING_PACKETS = 4, SAMPLES = 200 };
enum { UART_FULL = 1, UART_TRANSMIT = 1, SYSTICK_ON_CPU_CLOCK = 5, TRAP_UNALIGNED = 8 };
enum { RESET_REQUEST = 0x05fa0004 };

/* board.ld defines the addresses of these symbols. */
extern volatile struct uart {
    uint32_t data, state, control, interrupts, divisor;
} uart;
extern volatile struct systick {
    uint32_t control, reload, value;
} systick;
extern volatile uint32_t configuration_control, reset_control;
extern char bss_start[], bss_end[], stack_top[];

__attribute__((section(".trace"))) uint8_t trace_ring[RING_PACKETS * PACKET_SIZE];

/* SysTick counts down. */
static uint32_t read_systick(void *platform)
{
    (void)platform;
    return ~systick.value;
}

static void write_uart(struct ctfkit_sink *sink, const uint8_t *bytes, uint32_t size)
{
    (void)sink;
    for (uint32_t i = 0; i < size; i++) {
        while (uart.state & UART_FULL)
            continue;
        uart.data = bytes[i];
    }
}

static void trace_samples(ctfkit_context *trace)
{
    barectf_trace_boot(trace, "1.0");
    for (uint32_t n = 1; n <= SAMPLES; n++)
        barectf_trace_sample(trace, n, (int16_t)(1650 - 20 * (int)n));
}

static void handle_reset(void)
{
    static uint8_t packet[PACKET_SIZE];
    memset(bss_start, 0, (uintptr_t)bss_end - (uintptr_t)bss_start);
    configuration_control |= TRAP_UNALIGNED;
    uart.divisor = 217;
    uart.control = UART_TRANSMIT;
    systick.reload = 0xffffff;
    systick.control = SYSTICK_ON_CPU_CLOCK;

    const ctfkit_callbacks clock = {.systick_clock_get_value = read_systick};
    struct ctfkit_ring ring;
    trace_samples(ctfkit_ring_start(&ring, trace_ring, PACKET_SIZE, RING_PACKETS, clock));

    struct ctfkit_sink serial = {.write = write_uart};
    trace_samples(ctfkit_sink_start(&serial, packet, sizeof packet, clock));
    barectf_flush(&serial.context);
    __builtin_trap();
}

/* The ring needs no flush: it is readable at any time. */
static void handle_fault(void)
{
    reset_control = RESET_REQUEST;
    for (;;)
        continue;
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, handle_reset, handle_fault, handle_fault};
