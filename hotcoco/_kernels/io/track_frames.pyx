# A track's `segmentations`, from JSON to compressed counts in one pass, without the GIL and with no object for a
# frame. They are nearly all the bytes of a file of tracks.
#
# As in `json_scan`, the text ends in padding, and a function gives the address after its token, or NULL.

from libc.stdint cimport uint32_t
from libc.string cimport memchr, strncmp
from libcpp.string cimport string
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.io.json_scan cimport PADDING, Number, Text, next_item, read_number, skip_colon, skip_space
from hotcoco._kernels.io.mask_text cimport skip_counts_string
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.counts_text cimport LONGEST_VALUE, write_string
from hotcoco._kernels.masks.rle cimport Runs

cdef double PIXEL_LIMIT = 2.0**32


cdef cppclass Packer:
    string characters  # The compressed counts of all frames so far.
    vector[uint32_t] frames  # For each, its number of characters, its height and its width.
    vector[double] size
    vector[double] counts
    vector[char] spelled
    Runs runs


cdef Text _read_numbers(Text at, vector[double]& numbers) except? NULL nogil:
    cdef Number number
    numbers.clear()
    if at == NULL or at[0] != c'[':
        return NULL
    at = skip_space(at + 1)
    while at != NULL and at[0] != c']':
        at = next_item(read_number(at, &number), c']')
        numbers.push_back(number.value)
    return <Text>NULL if at == NULL else at + 1


cdef Text _append_characters(Text at, string& characters) except? NULL nogil:
    """Of the RLE alphabet only the backslash is escaped, by a second one."""
    cdef Text end = skip_counts_string(at)
    cdef Text backslash
    if end == NULL:
        return NULL
    at += 1
    while True:
        backslash = <Text>memchr(at, c'\\', end - 1 - at)
        if backslash == NULL:
            characters.append(<const char*>at, <size_t>(end - 1 - at))
            return end
        characters.append(<const char*>at, <size_t>(backslash + 1 - at))
        at = backslash + 2


cdef bint _take_size(Packer& packer) noexcept nogil:
    if packer.size.size() != 2:
        return False
    cdef double height = packer.size[0], width = packer.size[1]
    if not (height >= 1 and width >= 1 and height * width < PIXEL_LIMIT):
        return False
    packer.runs.height, packer.runs.width = <uint32_t>height, <uint32_t>width
    return packer.runs.height == height and packer.runs.width == width


cdef bint _append_counts(Packer& packer) except -1 nogil:
    if rle.read_counts(packer.counts.data(), packer.counts.size(), packer.runs) != rle.SOUND:
        return False
    if packer.spelled.size() <= packer.counts.size() * LONGEST_VALUE:
        packer.spelled.resize(packer.counts.size() * LONGEST_VALUE + 1)
    packer.characters.append(packer.spelled.data(), <size_t>write_string(packer.runs, packer.spelled.data()))
    return True


cdef Text _pack_rle(Text at, Packer& packer) except? NULL nogil:
    """An object with `size`, `counts` and nothing else."""
    cdef bint has_counts = False, is_compressed = False
    packer.size.clear()
    at = skip_space(at + 1)
    while at != NULL and at[0] != c'}':
        if strncmp(<const char*>at, b'"size"', 6) == 0:
            at = _read_numbers(skip_colon(at + 6), packer.size)
        elif strncmp(<const char*>at, b'"counts"', 8) == 0 and not has_counts:
            at, has_counts = skip_colon(at + 8), True
            is_compressed = at != NULL and at[0] == c'"'
            at = _append_characters(at, packer.characters) if is_compressed else _read_numbers(at, packer.counts)
        else:
            return NULL
        at = next_item(at, c'}')
    if at == NULL or not has_counts or not _take_size(packer):
        return NULL
    return at + 1 if is_compressed or _append_counts(packer) else <Text>NULL


cdef Text _pack_track(Text at, Packer& packer) except? NULL nogil:
    cdef size_t before
    at = skip_space(at + 1)
    while at != NULL and at[0] != c']':
        before = packer.characters.size()
        packer.runs.height = packer.runs.width = 0
        if at[0] == c'{':
            at = _pack_rle(at, packer)
        elif strncmp(<const char*>at, b"null", 4) == 0:
            at += 4
        else:
            return NULL
        packer.frames.push_back(packer.characters.size() - before)
        packer.frames.push_back(packer.runs.height)
        packer.frames.push_back(packer.runs.width)
        at = next_item(at, c']')
    return <Text>NULL if at == NULL or packer.characters.size() >= PIXEL_LIMIT else at + 1


def pack_frames(bytes text not None, Py_ssize_t start):
    """Read the array that opens at `start`, if it holds only RLEs and nulls. Otherwise give None.

    Gives all the compressed counts, each frame's number of those, height and width as uint32, and the array's end.
    """
    require_fit(0 <= start < len(text) - PADDING and text.endswith(bytes(PADDING)))
    cdef Text first = <Text>text
    cdef Text end
    cdef Packer packer
    with nogil:
        end = _pack_track(first + start, packer)
    if end == NULL or packer.frames.empty():
        return None
    frames = (<const char*>packer.frames.data())[:packer.frames.size() * sizeof(uint32_t)]
    return <bytes>packer.characters, frames, end - first
