# `take_pages` for Python. The .pxd file says what it is for.

cimport numpy as cnp

cnp.import_array()


def take_pages_of(cnp.ndarray array not None):
    if cnp.PyArray_ISCARRAY(array):
        take_pages(cnp.PyArray_DATA(array), cnp.PyArray_NBYTES(array))
