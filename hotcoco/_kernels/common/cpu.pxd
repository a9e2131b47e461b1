from libc.stdint cimport uint64_t


cdef extern from "common/cpu.h" nogil:
    int lowest_bit "hotcoco::lowest_bit"(uint64_t word) noexcept
    int count_bits "hotcoco::count_bits"(uint64_t word) noexcept
    uint64_t load_word "hotcoco::load_word"(const void* address) noexcept
    bint use_avx2 "hotcoco::use_avx2"() noexcept
    void prefetch "HOTCOCO_PREFETCH"(const void* address) noexcept

    # dispatch_avx2(loop, a, b) is loop(a, b), compiled for AVX2 where the processor has it.
    # `loop` is a `noexcept nogil` function of the calling module.
    void dispatch_avx2 "HOTCOCO_DISPATCH_AVX2"(...) noexcept
