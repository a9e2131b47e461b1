// Threads that run while the caller keeps the GIL, which Python's own cannot. They may read Python objects, since
// nothing can change those meanwhile, but must not touch a reference count.
#pragma once

#include <cstddef>
#include <thread>
#include <vector>

namespace hotcoco {

// Calls `work(context, first, last)` on about equal parts of a range, and returns when all are done.
inline void split_range(void (*work)(void*, std::ptrdiff_t, std::ptrdiff_t), void* context, std::ptrdiff_t first,
                        std::ptrdiff_t last, std::ptrdiff_t threads) noexcept {
    std::vector<std::thread> helpers;
    try {
        for (; threads > 1; threads--) {
            std::ptrdiff_t cut = last - (last - first) / threads;
            helpers.emplace_back(work, context, cut, last);
            last = cut;
        }
    } catch (const std::exception&) {  // No more threads are to be had, so this one does the rest.
    }
    work(context, first, last);
    for (std::thread& helper : helpers) helper.join();
}

}  // namespace hotcoco
