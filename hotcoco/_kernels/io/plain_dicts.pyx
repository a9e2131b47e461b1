# The usual annotation dicts, read on all cores.
#
# Reading dicts waits on memory, so more cores help. The caller keeps the GIL, and the helpers call
# only functions that neither run Python code nor count references. A dict with anything unusual,
# even a key that is equal but not identical, is left for the general reader in dicts.pyx.

from cpython.object cimport PyObject
from libc.stdint cimport uint8_t

from hotcoco._kernels.io.columns cimport FLOAT, UNPARSED
from hotcoco._kernels.common.pyobjects cimport is_dict, items_of, prefetch_dicts


cdef extern from "Python.h" nogil:
    bint is_list "PyList_CheckExact"(PyObject* value)
    bint next_entry "PyDict_Next"(PyObject* record, Py_ssize_t* position, PyObject** key, PyObject** value)
    Py_ssize_t length_of "PyList_GET_SIZE"(PyObject* values)


cdef extern from "common/threads.h" namespace "hotcoco":
    void split_range(void (*work)(void*, Py_ssize_t, Py_ssize_t) noexcept nogil, void* context, Py_ssize_t first,
                     Py_ssize_t last, Py_ssize_t threads) noexcept


cdef struct Task:
    PyObject** records
    const Field* fields
    Py_ssize_t num_fields
    uint8_t* done


cdef inline int _read_value(PyObject* value, const Field* field, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t i
    if field.width < 0:
        return read_plain_number(value, field.values + row)
    if not is_list(value) or length_of(value) != field.width:
        return UNPARSED
    cdef PyObject** items = items_of(value)
    for i in range(field.width):
        if read_plain_number(items[i], field.values + row * field.width + i) == UNPARSED:
            return UNPARSED
    return FLOAT


cdef inline bint _read_dict(const Task* task, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t i, position = 0, unread = task.num_fields
    cdef PyObject* key
    cdef PyObject* value
    while unread and next_entry(task.records[row], &position, &key, &value):
        for i in range(task.num_fields):
            if key == task.fields[i].key:
                task.fields[i].kinds[row] = _read_value(value, &task.fields[i], row)
                if task.fields[i].kinds[row] == UNPARSED:
                    return False
                unread -= 1
                break
    return unread == 0


cdef void _read_range(void* context, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    cdef const Task* task = <const Task*>context
    cdef Py_ssize_t row
    for row in range(first, last):
        prefetch_dicts(task.records, row, last)
        task.done[row] = is_dict(task.records[row]) and _read_dict(task, row)


cdef void read_plain_dicts(list records, Py_ssize_t first, Py_ssize_t last, const Field* fields, Py_ssize_t num_fields,
                           uint8_t* done, Py_ssize_t threads) noexcept:
    cdef Task task = Task(items_of(<PyObject*>records), fields, num_fields, done)
    split_range(_read_range, &task, first, last, threads)
