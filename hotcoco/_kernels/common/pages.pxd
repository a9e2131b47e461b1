# Fresh memory costs a page fault for every 4 KB, which is much of the time from files. Asking Linux for many
# pages at once is cheaper. It changes no contents, and elsewhere it does nothing.

cdef extern from * nogil:
    """
    #include <cstdint>
    #if defined(__linux__)
    #include <sys/mman.h>
    #endif

    static inline void hotcoco_take_pages(const void* start, size_t size) {
    #if defined(__linux__)
        const uintptr_t page = 4096, first = ((uintptr_t)start + page - 1) & ~(page - 1);
        const int populate_write = 23;  // Older headers lack its name, and older kernels refuse it.
        if (size >= 4 * page) madvise((void*)first, (uintptr_t)start + size - first, populate_write);
    #endif
    }
    """
    # For memory of our own, all of which is about to be written.
    void take_pages "hotcoco_take_pages"(const void* start, size_t size) noexcept
