// Both functions check x as they go, which spares a pass over it. Its row offsets must be sound.
// They throw std::invalid_argument for a column outside x, or a value that would spoil a score.
#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"

namespace softmargin {

// x · weights + intercepts, in double precision. Either matrix may be sparse.
struct LinearProduct {
  Matrix x, weights;
  const double* intercepts = nullptr;
  bool by_columns = false;  // whether x's values lie so, as they may if both matrices are dense
};

[[nodiscard]] OwnedMatrix linear_scores(const LinearProduct& product,
                                        const Supervision& supervision);

// For each row, the first output with the highest score. A lone output gives 1 if it is positive.
[[nodiscard]] Buffer<int64_t> linear_winners(const LinearProduct& product,
                                             const Supervision& supervision);

}  // namespace softmargin
