// The conversion of last resort for a JSON number: exact, whatever its length and the locale, and without the GIL.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdlib>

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

// The text is a valid JSON number of at most LONGEST_NUMBER characters.
inline double parse_double(const char* start, const char* stop) {
    // from_chars is faster, but Apple's libc++ lacks it for doubles, and it refuses what overflows or underflows.
#if defined(__cpp_lib_to_chars) && !defined(HOTCOCO_WITHOUT_FROM_CHARS)
    double value;
    if (std::from_chars(start, stop, value).ec == std::errc()) return value;
#endif
    return parse_with_strtod(start, stop);
}

}  // namespace hotcoco
