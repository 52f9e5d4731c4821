// Kernel support vector machines: f(x) = Σ_i β_i k(x_i, x) + b.
#pragma once

#include <vector>

#include "base/labels.hpp"
#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

struct KernelOptions {
  Kernel kernel;
  double tol = 1e-3;      // on the KKT violation
  int64_t max_iter = -1;  // pair steps; if negative, a bound that grows with the rows
  bool shrinking = true;
};

struct KernelOutcome {
  double violation = 0;
  double squared_norm = 0;  // ‖w‖² in the kernel's feature space
  int64_t iterations = 0;
  Stop stop = Stop::converged;
};

struct KernelResult {
  OwnedMatrix duals;  // machines × rows, sparse
  std::vector<double> intercepts;
  std::vector<KernelOutcome> outcomes;
  // If not empty, the intercepts of a linear kernel are those for x − origin.
  std::vector<double> origin;
};

// Trains a soft-margin machine for each contest. Infinite costs ask for the hard margin.
// A machine that lacks one of its sides stays zero. No row of x may repeat a column.
[[nodiscard]] KernelResult train_kernel(const Matrix& x, const Labels& y,
                                        const std::vector<Contest>& contests,
                                        const KernelOptions& options,
                                        const Supervision& supervision);

}  // namespace softmargin
