// What differs between compilers and processors: bit tricks, and choosing AVX2 at run time.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <cstring>
#ifdef _MSC_VER
#include <intrin.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#endif

namespace hotcoco {

// The index of the lowest set bit. `word` is not zero.
inline int lowest_bit(uint64_t word) {
#ifdef _MSC_VER
    unsigned long index;
    _BitScanForward64(&index, word);
    return int(index);
#else
    return __builtin_ctzll(word);
#endif
}

// The index of the highest set bit. `word` is not zero.
inline int highest_bit(uint64_t word) {
#ifdef _MSC_VER
    unsigned long index;
    _BitScanReverse64(&index, word);
    return int(index);
#else
    return 63 - __builtin_clzll(word);
#endif
}

// The upper 64 bits of a product.
inline uint64_t multiply_high(uint64_t a, uint64_t b) {
#ifdef _MSC_VER
    return __umulh(a, b);
#else
    return uint64_t((unsigned __int128)a * b >> 64);
#endif
}

// Compilers turn this into one instruction where the processor has it.
inline int count_bits(uint64_t word) {
    word -= (word >> 1) & 0x5555555555555555ULL;
    word = (word & 0x3333333333333333ULL) + ((word >> 2) & 0x3333333333333333ULL);
    return int((((word + (word >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56);
}

// Eight bytes from any address, the first in the lowest bits.
inline uint64_t load_word(const void* address) {
    uint64_t word;
    std::memcpy(&word, address, sizeof word);
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
    word = __builtin_bswap64(word);
#endif
    return word;
}

#if defined(__GNUC__) && defined(__x86_64__)
// GCC takes a function that only prefetches for one without effect, and drops its calls. The empty `asm` is an effect.
#define HOTCOCO_PREFETCH(address) __extension__({ __builtin_prefetch(address); __asm__ volatile(""); })
#define HOTCOCO_AVX2 __attribute__((target("avx2,popcnt,bmi")))

// An emulator or a virtual machine may offer one of the three without the others.
inline bool use_avx2() {
    static const bool usable = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("popcnt") &&
                               __builtin_cpu_supports("bmi") && !std::getenv("HOTCOCO_DISABLE_AVX2");
    return usable;
}

HOTCOCO_AVX2 inline __m256i load_vector(const uint8_t* address) { return _mm256_loadu_si256((const __m256i*)address); }

// `flatten` inlines the loop here, which compiles it a second time for AVX2. FMA stays off.
template <class Loop>
HOTCOCO_AVX2 __attribute__((flatten)) auto run_avx2(Loop loop) { return loop(); }

#define HOTCOCO_DISPATCH_AVX2(loop, ...) \
    (hotcoco::use_avx2() ? hotcoco::run_avx2([&] { return loop(__VA_ARGS__); }) : loop(__VA_ARGS__))
#else
#define HOTCOCO_PREFETCH(address) ((void)(address))
inline bool use_avx2() { return false; }
#define HOTCOCO_DISPATCH_AVX2(loop, ...) loop(__VA_ARGS__)
#endif

}  // namespace hotcoco
