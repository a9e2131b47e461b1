# A track's `segmentations`, from JSON to compressed counts in one pass, without the GIL and with no object for a
# frame. They are nearly all the bytes of a file of tracks. Packing loses nothing, so it can be undone.
#
# As in `json_scan`, the text ends in padding, and a function gives the address after its token, or NULL.

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, strncmp
from libcpp.string cimport string
from libcpp.vector cimport vector

from hotcoco._kernels.common.lengths cimport require_fit
from hotcoco._kernels.io.json_scan cimport PADDING, Text, next_item, skip_colon, skip_space
from hotcoco._kernels.io.mask_text cimport skip_counts_string
from hotcoco._kernels.masks cimport rle
from hotcoco._kernels.masks.counts_text cimport LONGEST_VALUE, write_string
from hotcoco._kernels.masks.rle cimport Runs

cdef double PIXEL_LIMIT = 2.0**32

cdef enum:
    MOST_DIGITS = 10

# How a frame's RLE was written, as bits.
cdef enum:
    HAS_NUMBERS = 1
    HAS_COUNTS_FIRST = 2


# A null is all zeros.
cdef struct Frame:
    uint32_t num_characters
    uint32_t height
    uint32_t width
    uint32_t area
    uint32_t spelling


cdef cppclass Packer:
    string characters  # The compressed counts of all frames so far.
    vector[Frame] frames
    vector[double] size
    vector[double] counts
    vector[char] spelled
    Runs runs


cdef Text _read_integers(Text at, vector[double]& numbers) except? NULL nogil:
    cdef uint64_t value
    cdef Text start
    numbers.clear()
    if at == NULL or at[0] != c'[':
        return NULL
    at = skip_space(at + 1)
    while at != NULL and at[0] != c']':
        start, value = at, 0
        while <uint8_t>(at[0] - c'0') < 10:
            value = 10 * value + (at[0] - c'0')
            at += 1
        if not 0 < at - start <= (1 if start[0] == c'0' else MOST_DIGITS):
            return NULL
        numbers.push_back(<double><long long>value)
        at = next_item(at, c']')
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
    return True


cdef bint _append_counts(Packer& packer) except -1 nogil:
    if rle.read_counts(packer.counts.data(), packer.counts.size(), packer.runs) != rle.SOUND:
        return False
    if packer.spelled.size() <= packer.counts.size() * LONGEST_VALUE:
        packer.spelled.resize(packer.counts.size() * LONGEST_VALUE + 1)
    packer.characters.append(packer.spelled.data(), <size_t>write_string(packer.runs, packer.spelled.data()))
    return True


cdef Text _pack_rle(Text at, Packer& packer, Frame* frame) except? NULL nogil:
    """An object with `size`, `counts` that fill it, and nothing else."""
    cdef bint has_size = False, has_counts = False
    cdef size_t before = packer.characters.size()
    at = skip_space(at + 1)
    while at != NULL and at[0] != c'}':
        if strncmp(<const char*>at, b'"size"', 6) == 0 and not has_size:
            at, has_size = _read_integers(skip_colon(at + 6), packer.size), True
            frame.spelling |= HAS_COUNTS_FIRST * has_counts
        elif strncmp(<const char*>at, b'"counts"', 8) == 0 and not has_counts:
            at, has_counts = skip_colon(at + 8), True
            if at != NULL and at[0] == c'"':
                at = _append_characters(at, packer.characters)
            else:
                at = _read_integers(at, packer.counts)
                frame.spelling |= HAS_NUMBERS
        else:
            return NULL
        at = next_item(at, c'}')
    if at == NULL or not (has_size and has_counts and _take_size(packer)):
        return NULL
    if frame.spelling & HAS_NUMBERS and not _append_counts(packer):
        return NULL
    frame.num_characters = packer.characters.size() - before
    if not frame.spelling & HAS_NUMBERS:
        if rle.read_string(packer.characters.data() + before, frame.num_characters, False, packer.runs) != rle.SOUND:
            return NULL
    frame.height, frame.width, frame.area = packer.runs.height, packer.runs.width, rle.pixel_count(packer.runs)
    return at + 1


cdef Text _pack_track(Text at, Packer& packer) except? NULL nogil:
    at = skip_space(at + 1)
    while at != NULL and at[0] != c']':
        packer.frames.push_back(Frame(0, 0, 0, 0, 0))
        if at[0] == c'{':
            at = _pack_rle(at, packer, &packer.frames.back())
        elif strncmp(<const char*>at, b"null", 4) == 0:
            at += 4
        else:
            return NULL
        at = next_item(at, c']')
    return <Text>NULL if at == NULL or packer.characters.size() >= PIXEL_LIMIT else at + 1


def pack_frames(bytes text not None, Py_ssize_t start):
    """Read the array that opens at `start`, if it holds only sound RLEs and nulls. Otherwise give None.

    Gives all the compressed counts, the bytes of a `Frame` for each frame, and the array's end.
    """
    require_fit(0 <= start < len(text) - PADDING and text.endswith(bytes(PADDING)))
    cdef Text first = <Text>text
    cdef Text end
    cdef Packer packer
    with nogil:
        end = _pack_track(first + start, packer)
    if end == NULL or packer.frames.empty():
        return None
    frames = (<const char*>packer.frames.data())[:packer.frames.size() * sizeof(Frame)]
    return <bytes>packer.characters, frames, end - first


cdef dict _unpacked_rle(const char* text, const Frame* frame, bint compresses, Runs& runs):
    cdef Py_ssize_t i
    size = [frame.height, frame.width]
    if not frame.spelling & HAS_NUMBERS:
        counts = text[:frame.num_characters].decode("ascii")
    elif compresses:
        return {"size": size, "counts": text[:frame.num_characters]}
    else:
        runs.height, runs.width = frame.height, frame.width
        require_fit(rle.read_string(text, frame.num_characters, False, runs) == rle.SOUND)
        counts = [runs.ends[i] - (runs.ends[i - 1] if i else 0) for i in range(runs.count)]
    return {"counts": counts, "size": size} if frame.spelling & HAS_COUNTS_FIRST else {"size": size, "counts": counts}


def unpack_frames(bytes counts not None, const uint32_t[:, ::1] frames not None, bint compresses):
    """Give the list that `json` would have read. If it `compresses`, lists of counts stay as pycocotools' bytes."""
    cdef const Frame* frame
    cdef Py_ssize_t i, at = 0
    cdef Runs runs
    cdef list rles = []
    require_fit(frames.shape[1] * sizeof(uint32_t) == sizeof(Frame))
    for i in range(frames.shape[0]):
        frame = <const Frame*>&frames[i, 0]
        require_fit(frame.num_characters <= len(counts) - at)
        rles.append(_unpacked_rle(<const char*>counts + at, frame, compresses, runs) if frame.height else None)
        at += frame.num_characters
    return rles
