#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"

namespace softmargin {

// x · weights + intercepts, in double precision. Either matrix may be sparse.
[[nodiscard]] OwnedMatrix linear_scores(const Matrix& x, const Matrix& weights,
                                        const double* intercepts, const Supervision& supervision);

}  // namespace softmargin
