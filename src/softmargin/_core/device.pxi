# The callbacks through which the core reaches a `Gpu`. What Python gets is a copy, since an
# interrupted request may outlive the core's memory.

from cpython.buffer cimport PyBUF_WRITE
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.stdint cimport int32_t

from concurrent.futures import CancelledError

from softmargin._core.arguments import Matrix


cdef extern from "kernel/device.hpp" namespace "softmargin" nogil:
    cdef cppclass Rows:
        const int32_t* data()
        size_t size()

    cdef cppclass Doubles "std::span<const double>":
        const double* data()
        size_t size()

    cdef cppclass Device:
        int (*open)(void*, Doubles, Doubles, Doubles) noexcept
        int (*block)(void*, bool, Rows, void*, size_t) noexcept
        int (*add_products)(void*, bool, Rows, Rows, const MatrixView&, double*) noexcept
        void* context
        double min_work


cdef class Link:
    """A context that raises a callback's error, which could not cross the core's threads."""

    cdef Device device
    cdef object gpu, error

    def __cinit__(self, gpu):
        if gpu is None:
            return
        self.gpu = gpu
        self.device.open = open_device
        self.device.block = block
        self.device.add_products = add_products
        self.device.context = <void*>self
        self.device.min_work = gpu.min_work

    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        error, self.error = self.error, None
        if error is not None:
            raise error from None

    cdef int fail(self, error) noexcept:
        # A request that is cancelled because another failed can be the first to say so.
        if self.error is None or isinstance(self.error, CancelledError):
            self.error = error
        return 1


cdef int open_device(void* context, Doubles origin, Doubles x, Doubles z) noexcept with gil:
    try:
        (<Link>context).gpu.open(
            copy_of(origin.data(), origin.size(), np.float64),
            copy_of(x.data(), x.size(), np.float64),
            copy_of(z.data(), z.size(), np.float64),
        )
    except BaseException as error:
        return (<Link>context).fail(error)
    return 0


cdef int block(void* context, bool is_exact, Rows rows, void* out, size_t stride) noexcept with gil:
    try:
        values = (<Link>context).gpu.block(rows_of(rows), precision(is_exact))
        table = array_at(out, rows.size() * stride, precision(is_exact))
        table.reshape(-1, stride)[:, :rows.size()] = values
    except BaseException as error:
        return (<Link>context).fail(error)
    return 0


cdef int add_products(
    void* context, bool is_exact, Rows targets, Rows sources, const MatrixView& factors,
    double* sums,
) noexcept with gil:
    try:
        products = (<Link>context).gpu.products(
            rows_of(targets), rows_of(sources), matrix_of(factors), precision(is_exact)
        )
        table = array_at(sums, targets.size() * factors.columns, np.float64)
        table += products.ravel()
    except BaseException as error:
        return (<Link>context).fail(error)
    return 0


cdef object precision(bool is_double):
    return np.dtype(np.float64 if is_double else np.float32)


cdef object array_at(const void* address, size_t size, dtype):
    cdef Py_ssize_t length = size * np.dtype(dtype).itemsize
    if length == 0:
        return np.empty(0, dtype)
    return np.frombuffer(PyMemoryView_FromMemory(<char*>address, length, PyBUF_WRITE), dtype)


cdef object copy_of(const void* address, size_t size, dtype):
    return array_at(address, size, dtype).copy()


cdef object rows_of(Rows rows):
    return copy_of(rows.data(), rows.size(), np.int32)


cdef object matrix_of(const MatrixView& view):
    shape, dtype = (view.rows, view.columns), precision(view.double_values)
    if view.begins == NULL:
        return Matrix(shape, copy_of(view.values, view.rows * view.columns, dtype).reshape(shape))
    cdef size_t entries = view.begins[view.rows]
    indices = copy_of(view.indices, entries, np.int64 if view.long_indices else np.int32)
    offsets = copy_of(view.begins, view.rows + 1, np.int64)
    return Matrix(shape, copy_of(view.values, entries, dtype), indices, offsets)
