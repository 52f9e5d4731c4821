cdef extern from "base/cpu.hpp" namespace "softmargin":
    bint has_avx2()
    bint has_avx512()


def instruction_sets():
    runs = {"baseline": True, "avx2": has_avx2(), "avx512": has_avx512()}
    return [name for name in runs if runs[name]]
