// Edge coverage from -fsanitize-coverage=trace-pc, which GCC has and libFuzzer does not read, as counters that it does.

#include <cstddef>
#include <cstdint>

namespace {
constexpr size_t NUM_COUNTERS = 1 << 16;
uint8_t counters[NUM_COUNTERS];
thread_local size_t previous_block;
}  // namespace

extern "C" void __sanitizer_cov_trace_pc() {
    size_t block = uintptr_t(__builtin_return_address(0)) * 0x9E3779B97F4A7C15ULL >> 48;
    uint8_t& counter = counters[block ^ previous_block];
    counter += counter < UINT8_MAX;
    previous_block = block >> 1;
}

extern "C" void register_counters(void (*receiver)(uint8_t* start, uint8_t* stop)) {
    receiver(counters, counters + NUM_COUNTERS);
}

// GCC reports comparisons of floats too, which libFuzzer has no use for.
extern "C" void __sanitizer_cov_trace_cmpf(float, float) {}
extern "C" void __sanitizer_cov_trace_cmpd(double, double) {}
