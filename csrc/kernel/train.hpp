// Kernel support vector machines: f(x) = Σ_i β_i k(x_i, x) + b.
#pragma once

#include <vector>

#include "base/labels.hpp"
#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "kernel/kernel.hpp"

namespace softmargin {

// formulations.cpp and crammer_singer.hpp state these problems.
enum class Formulation : int {
  classification,
  nu_classification,
  crammer_singer,
  regression,
  nu_regression,
  one_class,
};

struct KernelOptions {
  Formulation formulation = Formulation::classification;
  Kernel kernel;
  double nu = 0.5;  // must be feasible
  double epsilon = 0.1;
  double tol = 1e-3;      // on the KKT violation
  int64_t max_iter = -1;  // steps; if negative, a bound that grows with the rows
  bool shrinking = true;
  double cache_bytes = 0;
};

// A near solution, such as the linear solver's. Absent if `duals` has no rows.
struct KernelStart {
  Matrix duals;                          // outputs × rows
  const double* first_scores = nullptr;  // of the first row that has a cost
};

struct KernelOutcome {
  double violation = 0;
  double squared_norm = 0;  // ‖w‖² in the kernel's feature space
  int64_t iterations = 0;
  Stop stop = Stop::converged;
};

struct KernelResult {
  OwnedMatrix duals;  // outputs × rows, sparse
  std::vector<double> intercepts;
  std::vector<KernelOutcome> outcomes;  // by machine
  // If not empty, the intercepts of a linear kernel are those for x − origin.
  std::vector<double> origin;
};

// Trains a machine for each subproblem, or the one Crammer–Singer machine. Regression and one-class
// have one class, and one subproblem against the rest. Infinite costs ask for the hard margin. A
// machine that lacks one of its sides stays zero. No row of x may repeat a column.
[[nodiscard]] KernelResult train_kernel(const Matrix& x, const Labels& y,
                                        const std::vector<Subproblem>& subproblems,
                                        const KernelOptions& options, const KernelStart& start,
                                        const Supervision& supervision);

}  // namespace softmargin
