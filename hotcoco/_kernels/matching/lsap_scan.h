// The two scans of the assignment search. Each ends in a minimum of doubles, which compilers do not
// vectorise by themselves, so they are written once for a `Lanes` of one, two or four doubles.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <limits>

#include "common/cpu.h"

namespace hotcoco {

constexpr double UNREACHED = std::numeric_limits<double>::infinity();

// One row, as the search enters it.
struct Departure {
    const double* costs;
    double row;       // its index, as a double so that it fits the lanes
    double sign;      // -1 to maximise
    double distance;  // of the path that led here
    double price;     // the row's dual variable
};

// Shortens each column's distance where the row offers less, and yields it. A NaN distance stays NaN.
struct Relax {
    Departure from;
    const double* prices;
    double* distances;
    double* sources;

    template <class Lanes>
    void operator()(std::ptrdiff_t column, Lanes& distance) const {
        Lanes cost, price, source;
        std::memcpy(&cost, from.costs + column, sizeof cost);
        std::memcpy(&price, prices + column, sizeof price);
        std::memcpy(&distance, distances + column, sizeof distance);
        std::memcpy(&source, sources + column, sizeof source);
        Lanes offer = from.distance + from.sign * cost - from.price - price;  // this order decides ties
        source = offer < distance ? Lanes{} + from.row : source;
        distance = offer < distance ? offer : distance;
        std::memcpy(distances + column, &distance, sizeof distance);
        std::memcpy(sources + column, &source, sizeof source);
    }
};

// Yields the rank of each column at the given distance, and infinity for the others.
struct RankAt {
    double nearest;
    const double* distances;
    const double* ranks;

    template <class Lanes>
    void operator()(std::ptrdiff_t column, Lanes& rank) const {
        Lanes distance;
        std::memcpy(&distance, distances + column, sizeof distance);
        std::memcpy(&rank, ranks + column, sizeof rank);
        rank = distance == nearest ? rank : Lanes{} + UNREACHED;
    }
};

template <class Lanes, class Scan>
inline void fold(const Scan& scan, std::ptrdiff_t column, Lanes& least) {
    Lanes value;
    scan(column, value);
    least = value < least ? value : least;
}

// The least value that `scan` yields over all columns, passing over NaN.
template <class Lanes, class Scan>
inline double least_in_lanes(const Scan scan, std::ptrdiff_t count) {
    constexpr std::ptrdiff_t width = sizeof(Lanes) / sizeof(double);
    Lanes even = Lanes{} + UNREACHED, odd = even;  // two, so that neither waits for the other
    std::ptrdiff_t column = 0;
    for (; column + 2 * width <= count; column += 2 * width) {
        fold(scan, column, even);
        fold(scan, column + width, odd);
    }
    if (column + width <= count) {
        fold(scan, column, even);
        column += width;
    }
    even = odd < even ? odd : even;
    double lanes[width];
    std::memcpy(lanes, &even, sizeof lanes);
    for (std::ptrdiff_t half = width / 2; half > 0; half /= 2)
        for (std::ptrdiff_t lane = 0; lane < half; ++lane) lanes[lane] = std::min(lanes[lane], lanes[lane + half]);
    double least = lanes[0];
    for (; column < count; ++column) fold(scan, column, least);
    return least;
}

template <class Scan>
inline double least(const Scan& scan, std::ptrdiff_t count) {
#ifdef __GNUC__
    typedef double Two __attribute__((vector_size(16)));
#ifdef __x86_64__
    typedef double Four __attribute__((vector_size(32)));
    if (use_avx2()) return run_avx2([&] { return least_in_lanes<Four>(scan, count); });
#endif
    return least_in_lanes<Two>(scan, count);
#else
    return least_in_lanes<double>(scan, count);
#endif
}

inline double relax(const Departure& from, const double* prices, double* distances, double* sources,
                    std::ptrdiff_t count) {
    return least(Relax{from, prices, distances, sources}, count);
}

inline double best_rank(double nearest, const double* distances, const double* ranks, std::ptrdiff_t count) {
    return least(RankAt{nearest, distances, ranks}, count);
}

}  // namespace hotcoco
