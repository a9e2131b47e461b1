// From a JSON number's text to the nearest double, whatever its length and the locale, and without the GIL.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "common/cpu.h"

namespace hotcoco {

constexpr int LONGEST_NUMBER = 640;  // Python may refuse to convert a longer integer.

// The locale decides what strtod takes for a decimal point, so it is given 12.5e3 as 125e2.
inline double parse_with_strtod(const char* at, const char* stop) {
    char text[LONGEST_NUMBER + 16];
    char* end = text;
    int places = 0, exponent = 0;
    for (bool in_fraction = false; at < stop && (*at | 0x20) != 'e'; at++) {
        places += in_fraction;
        if (*at == '.') in_fraction = true;
        else *end++ = *at;
    }
    const bool negative = at < stop && at[1] == '-';
    for (; at < stop; at++) {
        if (*at >= '0' && *at <= '9') exponent = std::min(exponent * 10 + (*at - '0'), 99999);  // Any more is as good.
    }
    *end++ = 'e';
    *std::to_chars(end, text + sizeof text - 1, (negative ? -exponent : exponent) - places).ptr = '\0';
    return std::strtod(text, nullptr);
}

// The first 64 bits of 10^-places, and the power of two that the first of them stands for.
struct Reciprocals {
    uint64_t bits[20] = {};
    int exponent[20] = {};
    constexpr Reciprocals() {
        uint64_t five_to_the_places = 1;
        for (int places = 1; places < 20; places++) {
            five_to_the_places *= 5;
            exponent[places] = 63 - places;
            for (uint64_t rest = 1; !(bits[places] >> 63); exponent[places]--) {  // Long division.
                bits[places] = 2 * bits[places] + 2 * rest / five_to_the_places;
                rest = 2 * rest % five_to_the_places;
            }
        }
    }
};
inline constexpr Reciprocals RECIPROCALS;

// digits / 10^places, correctly rounded, for 1 to 19 places. False for 0, and in the one case of 300 where the
// product is so near the middle of two doubles that the bits cut off could matter. The method is that of Lemire,
// "Number parsing at a gigabyte per second" (2021).
inline bool scale_down(uint64_t digits, int places, double* value) {
    if (!digits) return false;
    int digit_exponent = highest_bit(digits);
    uint64_t product = multiply_high(digits << (63 - digit_exponent), RECIPROCALS.bits[places]);
    uint64_t carried = product >> 63;
    product >>= carried;  // Now of 63 bits, and less than two units too small.
    uint64_t exponent = 1022 + digit_exponent + RECIPROCALS.exponent[places] + carried;
    uint64_t bits = (exponent << 52) + ((product + 0x200) >> 10);
    std::memcpy(value, &bits, sizeof bits);
    return (product & 0x3FF) - 0x1FE > 2;
}

// The conversion of last resort. The text is a valid JSON number of at most LONGEST_NUMBER characters.
inline double parse_double(const char* start, const char* stop) {
    // from_chars is faster, but Apple's libc++ lacks it for doubles, and it refuses what overflows or underflows.
#if defined(__cpp_lib_to_chars) && !defined(HOTCOCO_WITHOUT_FROM_CHARS)
    double value;
    if (std::from_chars(start, stop, value).ec == std::errc()) return value;
#endif
    return parse_with_strtod(start, stop);
}

}  // namespace hotcoco
