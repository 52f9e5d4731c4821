// A row's scores under linear weights of any format.
#pragma once

#include "base/row_ops.hpp"

namespace softmargin {

// scores = x_i · weights + intercepts, where the weights are features × outputs.
inline void score_row(const Matrix& x, size_t i, const Matrix& weights, const double* intercepts,
                      double* scores) {
  const size_t outputs = weights.columns;
  const auto multiply = [&](const auto* table) {
    multiply_row<4 * kPerRegister<double>, 1>(x, i, table, outputs, scores);
  };
  if (weights.is_sparse()) {
    std::fill_n(scores, outputs, 0);
    x.for_each_entry(
        i, [&](size_t feature, double value) { add_row<1>(weights, feature, &value, 1, scores); });
  } else if (weights.double_values) {
    multiply(static_cast<const double*>(weights.values));
  } else {
    multiply(static_cast<const float*>(weights.values));
  }
  for (size_t k = 0; k < outputs; ++k) scores[k] += intercepts[k];
}

}  // namespace softmargin
