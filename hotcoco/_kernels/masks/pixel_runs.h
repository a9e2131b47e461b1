// Finding the few places where pixels change. Compilers do not turn a comparison into a bit mask by themselves.
#pragma once

#include <cstddef>

#include "common/cpu.h"

namespace hotcoco {

constexpr std::ptrdiff_t STRETCH = 4096;  // The most items in one search.
constexpr std::ptrdiff_t PAGE = 4096;     // The processor does not read ahead into the next one by itself.

// Bit i is set if byte i of the 64 differs.
inline uint64_t differing_bytes(const uint8_t* a, const uint8_t* b) {
    uint64_t any = 0, bits = 0;
    for (int at = 0; at < 64; at += 8) any |= load_word(a + at) ^ load_word(b + at);
    for (int at = 0; any && at < 64; at += 8) {
        uint64_t word = load_word(a + at) ^ load_word(b + at), low = 0x7F7F7F7F7F7F7F7FULL;
        uint64_t tops = (((word & low) + low) | word) & ~low;
        bits |= (tops * 0x0002040810204081ULL >> 56) << at;  // The product gathers the eight top bits.
    }
    return bits;
}

#ifdef HOTCOCO_AVX2
HOTCOCO_AVX2 inline uint64_t differing_bytes_avx2(const uint8_t* a, const uint8_t* b) {
    uint64_t same = 0;
    for (int at = 0; at < 64; at += 32) {
        __m256i equal = _mm256_cmpeq_epi8(load_vector(a + at), load_vector(b + at));
        same |= uint64_t(uint32_t(_mm256_movemask_epi8(equal))) << at;
    }
    return ~same;
}

// Bit i is set if pixel i of 64 differs from the one before, in either of two maps with four bytes a pixel.
HOTCOCO_AVX2 inline uint64_t changed_pixels_avx2(const uint8_t* a, const uint8_t* b) {
    uint64_t same = 0;
    for (int at = 0; at < 64; at += 8, a += 32, b += 32) {
        __m256i equal = _mm256_cmpeq_epi32(load_vector(a), load_vector(a - 4))
                        & _mm256_cmpeq_epi32(load_vector(b), load_vector(b - 4));
        same |= uint64_t(_mm256_movemask_ps(_mm256_castsi256_ps(equal))) << at;
    }
    return ~same;
}
#endif

// Lists the bits that `compare` sets for whole blocks of 64 items, each of `size` bytes. It compares them all before
// it looks into any, and takes bits four at a time, so that few branches are mispredicted. Blocks start `step` apart.
template <uint64_t compare(const uint8_t*, const uint8_t*), int size, int step = 64>
inline std::ptrdiff_t list_bits(const uint8_t* a, const uint8_t* b, std::ptrdiff_t length, int* offsets) {
    uint64_t masks[STRETCH / 64];
    int starts[STRETCH / 64];
    std::ptrdiff_t blocks = 0, count = 0;
    for (int at = 0; at + 64 <= length; at += step) {
        if (size == 1) HOTCOCO_PREFETCH(a + at + PAGE);
        uint64_t mask = compare(a + at * size, b + at * size);
        masks[blocks] = mask, starts[blocks] = at;
        blocks += mask != 0;
    }
    for (std::ptrdiff_t block = 0; block < blocks; block++) {
        int* out = offsets + count;
        count += count_bits(masks[block]);
        for (uint64_t mask = masks[block]; mask;)
            for (int i = 0; i < 4; i++, mask &= mask - 1) *out++ = starts[block] + lowest_bit(mask | 1ULL << 63);
    }
    return count;
}

// Writes the offsets at which two stretches differ, and returns their number. `offsets` has room for a STRETCH.
inline std::ptrdiff_t find_differences(const uint8_t* a, const uint8_t* b, std::ptrdiff_t length, int* offsets) {
    std::ptrdiff_t count =
#ifdef HOTCOCO_AVX2
        use_avx2() ? run_avx2([&] { return list_bits<differing_bytes_avx2, 1>(a, b, length, offsets); }) :
#endif
        list_bits<differing_bytes, 1>(a, b, length, offsets);
    for (int at = int(length & ~63); at < length; at++) {
        offsets[count] = at;
        count += a[at] != b[at];
    }
    return count;
}

// For 21 RGB pixels, sets the bit of each one's first byte if any of its three bytes differs.
template <uint64_t compare(const uint8_t*, const uint8_t*)>
inline uint64_t differing_colours(const uint8_t* a, const uint8_t* b) {
    uint64_t bits = compare(a, b);
    return (bits | bits >> 1 | bits >> 2) & 0x1249249249249249ULL;
}

constexpr std::ptrdiff_t COLOUR_STRETCH = 21 * (STRETCH / 64);

// Writes the offsets, in bytes, of the RGB pixels that differ from the one before, and returns their number. Of the
// `remaining` pixels it looks at a COLOUR_STRETCH.
inline std::ptrdiff_t find_colour_changes(const uint8_t* pixels, std::ptrdiff_t remaining, int* offsets) {
    const bool is_last = remaining <= COLOUR_STRETCH;
    const std::ptrdiff_t length = is_last ? 3 * remaining : 3 * COLOUR_STRETCH + 1;
    std::ptrdiff_t count =
#ifdef HOTCOCO_AVX2
        use_avx2() ? run_avx2([&] {
            return list_bits<differing_colours<differing_bytes_avx2>, 1, 63>(pixels, pixels - 3, length, offsets);
        }) :
#endif
        list_bits<differing_colours<differing_bytes>, 1, 63>(pixels, pixels - 3, length, offsets);
    for (int at = int((length - 1) / 63 * 63); is_last && at < length; at += 3) {
        offsets[count] = at;
        count += std::memcmp(pixels + at, pixels + at - 3, 3) != 0;
    }
    return count;
}

inline std::ptrdiff_t uniform_blocks(const uint8_t* bytes, std::ptrdiff_t length) {
    constexpr std::ptrdiff_t block = 512;
    std::ptrdiff_t start = 0;
    for (uint8_t difference = 0; start + block <= length; start += block) {
        for (std::ptrdiff_t at = 0; at < block; at += 64) HOTCOCO_PREFETCH(bytes + start + at + PAGE);
        for (std::ptrdiff_t at = 0; at < block; at++) difference |= bytes[start + at] ^ bytes[-1];
        if (difference) break;
    }
    return start;
}

// How many bytes, in whole blocks, repeat the byte before them. This reads half as much as a search does.
inline std::ptrdiff_t skip_repeats(const uint8_t* bytes, std::ptrdiff_t length) {
    return HOTCOCO_DISPATCH_AVX2(uniform_blocks, bytes, length);
}

template <class Word>
inline void mark_words(const uint8_t* __restrict pixels, std::ptrdiff_t count, uint8_t* __restrict changed) {
    constexpr std::ptrdiff_t size = sizeof(Word);
    for (std::ptrdiff_t i = 0; i < count; i++) {
        Word pixel, previous;
        std::memcpy(&pixel, pixels + i * size, size);
        std::memcpy(&previous, pixels + (i - 1) * size, size);
        changed[i] |= pixel != previous;
    }
}

// Makes `changed[i]` non-zero where pixel i, an integer of `size` bytes, differs from the one before.
inline void mark_changes(const uint8_t* pixels, std::ptrdiff_t size, std::ptrdiff_t count, uint8_t* changed) {
    switch (size) {
        case 1: return mark_words<uint8_t>(pixels, count, changed);
        case 2: return mark_words<uint16_t>(pixels, count, changed);
        case 4: return mark_words<uint32_t>(pixels, count, changed);
        default: return mark_words<uint64_t>(pixels, count, changed);
    }
}

// Like `find_differences`, for the pixels that differ from the one before in either of two label maps.
inline std::ptrdiff_t find_changes(const uint8_t* a, std::ptrdiff_t a_size, const uint8_t* b, std::ptrdiff_t b_size,
                                   std::ptrdiff_t length, int* offsets) {
#ifdef HOTCOCO_AVX2
    if (use_avx2() && a_size == 4 && b_size == 4 && length == STRETCH)
        return run_avx2([&] { return list_bits<changed_pixels_avx2, 4>(a, b, STRETCH, offsets); });
#endif
    static const uint8_t unchanged[STRETCH] = {};
    uint8_t changed[STRETCH] = {};
    HOTCOCO_DISPATCH_AVX2(mark_changes, a, a_size, length, changed);
    HOTCOCO_DISPATCH_AVX2(mark_changes, b, b_size, length, changed);
    return find_differences(changed, unchanged, length, offsets);
}

}  // namespace hotcoco
