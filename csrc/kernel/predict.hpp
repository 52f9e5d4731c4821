#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

// scores[i, m] = Σ_s k(x_i, support_s) · duals[s, m] + intercepts[m]
//
// Each kernel value is computed once for all machines, and none is kept. Single precision
// is used for a large model if its error is within `tol`. Linear and precomputed kernels
// are not served: their machines reduce to weights.
[[nodiscard]] OwnedMatrix kernel_scores(const Matrix& x, const Kernel& kernel,
                                        const Matrix& support, const Matrix& duals,
                                        const double* intercepts, double tol,
                                        const Supervision& supervision);

}  // namespace softmargin
