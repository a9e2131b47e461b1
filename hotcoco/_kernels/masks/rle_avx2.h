// COCO's RLE string, decoded eight characters at a time. rle.pyx describes the form, and has the portable reader,
// which also takes over whenever this one declines and says what is wrong.
#pragma once

#include <algorithm>
#include <cstddef>

#include "common/cpu.h"

namespace hotcoco {

#ifdef HOTCOCO_AVX2
constexpr uint8_t FIRST = 48, CONTINUING = 80, LAST = 111;  // From CONTINUING on, another character follows.
constexpr int64_t WIDE_LIMIT = 1 << 30;  // Below this, no 32-bit sum can wrap unnoticed.

// For each set of eight flags, the byte shuffle that moves the flagged 16-bit lanes to the front.
struct Compactions {
    uint8_t shuffles[256][16] = {};
    constexpr Compactions() {
        for (int flags = 0; flags < 256; flags++)
            for (int byte = 0, out = 0; byte < 16; byte++)
                if (flags >> (byte / 2) & 1) shuffles[flags][out++] = byte;
    }
};
inline constexpr Compactions COMPACTIONS;

// The value that ends at `last`, however long. One too long for 32 bits gives WIDE_LIMIT.
inline int64_t long_value(const uint8_t* text, const uint8_t* last, bool escaped) {
    int64_t value = ((*last - FIRST) ^ 16) - 16;
    for (int digits = 1; last > text && last[-1] >= CONTINUING; digits++) {
        if (digits == 7) return WIDE_LIMIT;
        value = value * 32 + (*--last - CONTINUING);
        last -= escaped && *last == '\\';
    }
    return value;
}

// Appends the values that end in 64 characters, as if none had more than two. `block[-1]` is the character before.
HOTCOCO_AVX2 inline int32_t* short_values(const uint8_t* block, uint64_t lasts, int32_t* out) {
    for (; lasts; lasts >>= 8, block += 8) {
        __m128i last = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i*)block));
        __m128i before = _mm_cvtepu8_epi16(_mm_loadl_epi64((const __m128i*)(block - 1)));
        __m128i low = _mm_sub_epi16(before, _mm_set1_epi16(CONTINUING));  // Negative where the value is one character.
        __m128i alone = _mm_srai_epi16(_mm_slli_epi16(_mm_sub_epi16(last, _mm_set1_epi16(FIRST)), 11), 11);
        __m128i values = _mm_blendv_epi8(_mm_add_epi16(_mm_slli_epi16(alone, 5), low), alone, _mm_srai_epi16(low, 15));
        values = _mm_shuffle_epi8(values, _mm_loadu_si128((const __m128i*)COMPACTIONS.shuffles[lasts & 255]));
        _mm256_storeu_si256((__m256i*)out, _mm256_cvtepi16_epi32(values));
        out += __builtin_popcount(lasts & 255);
    }
    return out;
}

// A bit for each of 64 characters that is above `limit`. Those past 127 count as negative.
HOTCOCO_AVX2 inline uint64_t above(const uint8_t* block, char limit) {
    uint32_t first = _mm256_movemask_epi8(_mm256_cmpgt_epi8(load_vector(block), _mm256_set1_epi8(limit)));
    uint32_t second = _mm256_movemask_epi8(_mm256_cmpgt_epi8(load_vector(block + 32), _mm256_set1_epi8(limit)));
    return first | uint64_t(second) << 32;
}

// The values as they are stored, and their number or -1.
HOTCOCO_AVX2 inline std::ptrdiff_t stored_values(const uint8_t* text, std::ptrdiff_t length, bool escaped,
                                                 int32_t* out) {
    int32_t* const first = out;
    uint64_t earlier = 0;
    for (std::ptrdiff_t start = 0; start < length; start += 64) {
        const uint8_t* block = text + start;
        uint8_t padded[65];
        if (start == 0 || start + 64 > length) {
            std::memset(padded, LAST, 65);  // It ends no value.
            padded[0] = start ? block[-1] : FIRST;
            block = (const uint8_t*)std::memcpy(padded + 1, block, std::min<std::ptrdiff_t>(64, length - start));
        }
        if (~above(block, FIRST - 1) | above(block, LAST)) return -1;
        uint64_t more = above(block, CONTINUING - 1), lasts = ~more;
        int32_t* values = out;
        out = short_values(block, lasts, out);
        uint64_t long_ones = lasts & (more << 1 | earlier >> 63) & (more << 2 | earlier >> 62);
        for (uint64_t rest = long_ones; rest; rest &= rest - 1) {
            int64_t value = long_value(text, text + start + lowest_bit(rest), escaped);
            if (value <= -WIDE_LIMIT || value >= WIDE_LIMIT) return -1;
            values[__builtin_popcountll(lasts & ((rest & -rest) - 1))] = int32_t(value);
        }
        earlier = more;
    }
    return out - first;
}

// Turns stored values into the ends of runs, in place, by two running sums. False if a run leaves the mask.
HOTCOCO_AVX2 inline bool sum_into_ends(int32_t* values, std::ptrdiff_t count, int32_t pixels) {
    const __m256i lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), limit = _mm256_set1_epi32(pixels);
    __m256i runs = _mm256_setzero_si256(), ends = runs, largest = limit;
    if (count > 2) values[2] -= values[0];  // The third is stored whole.
    for (std::ptrdiff_t at = 0; at < count; at += 8) {
        __m256i sums = _mm256_loadu_si256((const __m256i*)(values + at));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
        sums = _mm256_add_epi32(sums, _mm256_shuffle_epi32(_mm256_permute2x128_si256(sums, sums, 0x08), 0xEE));
        runs = _mm256_add_epi32(sums, _mm256_permute4x64_epi64(runs, 0xFF));
        sums = runs & _mm256_cmpgt_epi32(_mm256_set1_epi32(int32_t(count - at)), lanes);
        largest = _mm256_max_epu32(largest, sums);
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 4));
        sums = _mm256_add_epi32(sums, _mm256_slli_si256(sums, 8));
        sums = _mm256_add_epi32(sums, _mm256_shuffle_epi32(_mm256_permute2x128_si256(sums, sums, 0x08), 0xFF));
        ends = _mm256_add_epi32(sums, _mm256_permutevar8x32_epi32(ends, _mm256_set1_epi32(7)));
        largest = _mm256_max_epu32(largest, ends);
        _mm256_storeu_si256((__m256i*)(values + at), ends);
    }
    return _mm256_movemask_epi8(_mm256_cmpeq_epi32(largest, limit)) == -1;
}
#endif

// The number of runs, or -1 to decline. `ends` has room for `length + 8`.
inline std::ptrdiff_t read_wide(const char* text, std::ptrdiff_t length, bool escaped, uint64_t pixels,
                                uint32_t* ends) {
#ifdef HOTCOCO_AVX2
    if (!use_avx2() || length >= WIDE_LIMIT || pixels >= WIDE_LIMIT) return -1;
    std::ptrdiff_t count = stored_values((const uint8_t*)text, length, escaped, (int32_t*)ends);
    if (count > 0 && text[length - 1] < CONTINUING && sum_into_ends((int32_t*)ends, count, int32_t(pixels))) return count;
#endif
    return -1;
}

}  // namespace hotcoco
