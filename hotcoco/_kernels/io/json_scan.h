// The conversion of last resort for a JSON number: exact, whatever its length and the locale.
#pragma once

#include <Python.h>

#include <charconv>

namespace hotcoco {

inline double parse_double(const char* start, const char* stop) {
    double value;
#ifdef __cpp_lib_to_chars
    if (std::from_chars(start, stop, value).ec == std::errc()) return value;
#endif
    // Some standard libraries lack from_chars for doubles, and it refuses what overflows or
    // underflows. Python's own conversion, which `json` uses, needs the GIL.
    char* end;
    PyGILState_STATE state = PyGILState_Ensure();
    value = PyOS_string_to_double(start, &end, nullptr);
    PyGILState_Release(state);
    return value;
}

}  // namespace hotcoco
