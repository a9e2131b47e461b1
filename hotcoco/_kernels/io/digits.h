// The digits of a number's text, many at a time. Their count varies at random in a detector's output, so nothing
// here branches on it. Every x86-64 processor has SSE2, and any other gets the same values from 64-bit words.
#pragma once

#include "common/cpu.h"

namespace hotcoco {

struct OnesThenZeros {
    uint8_t bytes[64] = {};
    constexpr OnesThenZeros() {
        for (int at = 0; at < 32; at++) bytes[at] = 0xFF;
    }
};
inline constexpr OnesThenZeros ONES_THEN_ZEROS;

// A mask of 32 bytes that keeps the first `count`.
inline const uint8_t* first_bytes(uint64_t count) { return ONES_THEN_ZEROS.bytes + 32 - count; }

constexpr uint64_t EVERY_BYTE = 0x0101010101010101ULL, HIGH_BITS = EVERY_BYTE << 7;

// Eight characters, of which each digit has become its value.
inline uint64_t digit_values(const uint8_t* at) { return load_word(at) ^ (EVERY_BYTE * '0'); }

// The number that eight such values spell. Neighbours are joined into pairs, and those in two multiplications.
inline uint64_t eight_digits(uint64_t values) {
    const uint64_t pairs = values * 10 + (values >> 8), lanes = 0x000000FF000000FFULL;
    return ((pairs & lanes) * (100 + (1000000ULL << 32)) + (pairs >> 16 & lanes) * (1 + (10000ULL << 32))) >> 32;
}

// non_digits(at) has a bit for each of 24 characters that is no digit, and at least two bits above those.
//
// sixteen_digits(at, whole, count) takes `count` digits that have a point after the first `whole`, and fills them up
// with zeros. Its low half is the number that the first eight spell, and its high half that of the next eight.

#if defined(__SSE2__) || defined(_M_X64)
inline __m128i load_sixteen(const uint8_t* at) { return _mm_loadu_si128((const __m128i*)at); }

inline __m128i sixteen_values(const uint8_t* at) { return _mm_xor_si128(load_sixteen(at), _mm_set1_epi8('0')); }

inline uint64_t non_digits(const uint8_t* at) {
    const __m128i to_high_bit = _mm_set1_epi8(127 - 9);
    uint64_t first = _mm_movemask_epi8(_mm_adds_epu8(sixteen_values(at), to_high_bit));
    uint64_t second = _mm_movemask_epi8(_mm_adds_epu8(sixteen_values(at + 16), to_high_bit));
    return first | second << 16 | 3ULL << 32;
}

inline uint64_t sixteen_digits(const uint8_t* at, uint64_t whole, uint64_t count) {
    __m128i before = _mm_and_si128(load_sixteen(first_bytes(whole)), sixteen_values(at));
    __m128i after = _mm_andnot_si128(load_sixteen(first_bytes(whole)), sixteen_values(at + 1));
    __m128i values = _mm_and_si128(_mm_or_si128(before, after), load_sixteen(first_bytes(count)));
    __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(values, _mm_set1_epi16(1 + (10 << 8))), 8);
    __m128i fours = _mm_madd_epi16(pairs, _mm_set1_epi32(100 + (1 << 16)));
    return _mm_cvtsi128_si64(_mm_madd_epi16(_mm_packs_epi32(fours, fours), _mm_set1_epi32(10000 + (1 << 16))));
}
#else
inline uint64_t non_digits(const uint8_t* at) {
    uint64_t bits = 3ULL << 24;
    for (int word = 0; word < 24; word += 8) {
        uint64_t values = digit_values(at + word);
        uint64_t tops = (((values & ~HIGH_BITS) + EVERY_BYTE * (127 - 9)) | values) & HIGH_BITS;
        bits |= (tops * 0x0002040810204081ULL >> 56) << word;  // The product gathers the eight top bits.
    }
    return bits;
}

inline uint64_t sixteen_digits(const uint8_t* at, uint64_t whole, uint64_t count) {
    uint64_t before = load_word(first_bytes(whole));
    uint64_t first = (digit_values(at) & before) | (digit_values(at + 1) & ~before);
    uint64_t second = digit_values(at + 9) & load_word(first_bytes(count) + 8);
    return eight_digits(first & load_word(first_bytes(count))) | eight_digits(second) << 32;
}
#endif

}  // namespace hotcoco
