#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

// scores[i, m] = Σ_s k(x_i, support_s) · duals[s, m] + intercepts[m]
//
// Each kernel value is computed once for all machines, and none is kept. The linear kernel
// is not served: its machines reduce to weights.
[[nodiscard]] OwnedMatrix kernel_scores(const Matrix& x, const Kernel& kernel,
                                        const Matrix& support, const Matrix& duals,
                                        const double* intercepts, const Supervision& supervision);

}  // namespace softmargin
