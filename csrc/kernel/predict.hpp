// scores[i, m] = Σ_s k(x_i, support_s) · duals[s, m] + intercepts[m]
//
// Each kernel value is computed once for all machines, and none is kept. Linear and precomputed
// kernels are not served: their machines reduce to weights.
#pragma once

#include <memory>

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

struct KernelModel {
  Kernel kernel;
  Matrix support, duals;
  const double* intercepts = nullptr;
  double tol = 0;  // A large model is scored in single precision if its error is within this.
};

[[nodiscard]] OwnedMatrix kernel_scores(const Matrix& x, const KernelModel& model,
                                        const Supervision& supervision);

// For a few rows at a time. It repacks the support vectors once, where `kernel_scores` repacks
// the rows, and gets the same kernel values. It borrows the model, and may serve many threads.
class RowScorer {
 public:
  virtual ~RowScorer() = default;
  [[nodiscard]] virtual OwnedMatrix scores(const Matrix& x,
                                           const Supervision& supervision) const = 0;
};

// The model must have a support vector.
[[nodiscard]] std::unique_ptr<RowScorer> row_scorer(const KernelModel& model,
                                                    const Supervision& supervision);

}  // namespace softmargin
