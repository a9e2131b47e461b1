# Memory for a burst of small Python objects, made ready ahead of their use.
#
# A third of the time that building a million dicts takes goes on page faults, one for every 4 KB.
# So Python's arenas are fetched early, and another thread faults them in. They come
# from Python's own allocator and go back to it: this only changes when they are asked for.

from libcpp.atomic cimport atomic
from libcpp.vector cimport vector


cdef extern from "Python.h" nogil:
    ctypedef struct PyObjectArenaAllocator:
        void* ctx
        void* (*alloc)(void* ctx, size_t size) noexcept nogil
        void (*free)(void* ctx, void* arena, size_t size) noexcept nogil

    void PyObject_GetArenaAllocator(PyObjectArenaAllocator* allocator)
    void PyObject_SetArenaAllocator(PyObjectArenaAllocator* allocator)


cdef extern from * nogil:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #include <unistd.h>
    static bool fault_in(void* start, size_t size) { return madvise(start, size, 23 /* MADV_POPULATE_WRITE */) == 0; }
    static void rest() { usleep(200); }
    #else
    static bool fault_in(void*, size_t) { return false; }
    static void rest() {}
    #endif
    """
    bint fault_in(void* start, size_t size) noexcept
    void rest() noexcept


cdef enum:
    ARENA_SIZE = 1 << 20
    LEAD = 8  # Arenas that are faulted in before they are needed, and so the most that can be wasted.

# Python has one arena allocator, so there is one stock.
cdef PyObjectArenaAllocator original
cdef vector[void*] stock
cdef atomic[size_t] taken


cdef void* _take(void* ctx, size_t size) noexcept nogil:
    cdef size_t index = taken.fetch_add(1) if size == ARENA_SIZE else stock.size()
    return stock[index] if index < stock.size() else original.alloc(ctx, size)


def open_stock(size_t size):
    """Stock `size` bytes of arenas, which cost nothing until they are touched. False if a stock is open already."""
    cdef void* arena
    if not stock.empty():
        return False
    PyObject_GetArenaAllocator(&original)
    stock.reserve(size // ARENA_SIZE)
    for _ in range(size // ARENA_SIZE):
        arena = original.alloc(original.ctx, ARENA_SIZE)
        if arena == NULL:
            break
        stock.push_back(arena)
    if stock.empty():
        return False
    taken.store(0)
    cdef PyObjectArenaAllocator from_stock = PyObjectArenaAllocator(original.ctx, _take, original.free)
    PyObject_SetArenaAllocator(&from_stock)
    return True


def fault_in_ahead(const unsigned char[::1] stop):
    """Keep a little ahead of the arenas in use, until `stop[0]` is set."""
    cdef size_t index = 0
    with nogil:
        while not stop[0]:
            index = max(index, taken.load())
            if index >= taken.load() + LEAD:
                rest()
            elif index < stock.size() and fault_in(stock[index], ARENA_SIZE):
                index += 1
            else:
                break


def close_stock():
    """Give back the arenas that were not taken."""
    cdef size_t index
    PyObject_SetArenaAllocator(&original)
    for index in range(min(taken.exchange(stock.size()), stock.size()), stock.size()):
        original.free(original.ctx, stock[index], ARENA_SIZE)
    stock.clear()
