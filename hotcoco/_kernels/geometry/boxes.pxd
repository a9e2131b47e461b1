from libc.stdint cimport uint8_t


# Boxes are rows of [x, y, width, height]. The IoU of detection d and ground truth g goes to
# out[g * num_dt + d]. `crowd` has a flag for each ground truth, or is NULL.
cdef void box_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                  const uint8_t* crowd, double* out) noexcept nogil

# The same layout with TrackEval's bits: areas come from the corners, and there are no crowds.
cdef void corner_box_iou(const double* dt, Py_ssize_t num_dt, const double* gt, Py_ssize_t num_gt,
                         double* out) noexcept nogil
