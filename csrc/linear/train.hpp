// Linear support vector machines.
//
// With scores f(x) = Wᵀx + b, every problem here is
//
//   minimise  P(W, b) = ½‖W‖² + Σ_i loss_i(f(x_i)),
//
// and, in signed dual variables β_i (one for each score of row i), its dual is
//
//   maximise  D(β) = −½‖Σ_i x_i β_iᵀ‖² − Σ_i loss_i*(−β_i)   subject to  Σ_i β_i = 0.
//
// The constraint comes from the free intercept. A machine has converged when a feasible β
// shows that (P − D) / P ≤ tol.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "base/labels.hpp"
#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"
#include "linear/plan.hpp"

namespace softmargin {

enum class LossKind : int {
  hinge,
  squared_hinge,
  crammer_singer,
  insensitive,
  squared_insensitive
};
enum class Intercept : int { none, free, penalised };

struct LinearOptions {
  LossKind loss = LossKind::squared_hinge;
  double epsilon = 0;        // of the insensitive losses
  double target_centre = 0;  // taken from the targets, and to be added to the intercept
  Intercept intercept = Intercept::free;
  double intercept_scaling = 1;  // a penalised intercept adds ½ (b / scaling)² to P
  double tol = 1e-3;
  int64_t max_iter = 1000;
  uint64_t seed = 0;
  Plan plan;
  // For rows with several labels, where each distinct set is a class. If it has rows, row k lists
  // all the positive classes of subproblem k.
  Matrix positive_classes;
};

// The ρ of coordinate_descent.hpp. A small one disturbs the rows' steps least, but must still
// carry b across the margin when the costs allow only a small Σ β. It follows the mean of √‖x‖,
// because a few very long rows would set that of ‖x‖².
inline double intercept_stiffness(const LinearOptions& options, double mean_root_length,
                                  double total_cost) {
  if (options.intercept == Intercept::none) return 0;
  if (options.intercept == Intercept::penalised) return std::pow(options.intercept_scaling, 2);
  // Centred rows have no common direction that could stand in for b while it lags.
  const double factor = options.plan.layout == Layout::dense ? 0.07 : 0.02;
  return factor * std::pow(mean_root_length, 4) + 10 / total_cost;
}

// An earlier solution, with a row for each output. A matrix without rows is absent.
struct WarmStart {
  Matrix duals;
  const double* intercepts = nullptr;
  Matrix weights;  // only for Newton's method, whose weights do not follow from its duals
};

struct LinearOutcome {
  double gap = 0;
  int64_t iterations = 0;
  Stop stop = Stop::converged;
  bool used_newton = false;
};

// A two-class machine has one output. The Crammer–Singer machine has one for each class.
struct LinearResult {
  OwnedMatrix weights;  // features × outputs
  OwnedMatrix duals;    // outputs × rows, sparse
  std::vector<double> intercepts;
  std::vector<LinearOutcome> outcomes;  // by machine
};

// Whether a result holds its weights as a sparse matrix, where it may: only if that is clearly
// smaller, since dense ones are quicker to read.
inline bool keeps_weights_sparse(size_t nonzeros, size_t features, size_t outputs, size_t size) {
  const size_t sparse_bytes = nonzeros * (size + sizeof(int32_t)) + features * sizeof(int64_t);
  return 1.25 * sparse_bytes < features * outputs * size;
}

// Trains a machine for each subproblem, or the one Crammer–Singer or regression machine. Infinite
// costs ask for the hard margin. Outputs for a class without rows stay zero. No row of x may repeat
// a column.
[[nodiscard]] LinearResult train_linear(const Matrix& x, const Labels& y,
                                        const std::vector<Subproblem>& subproblems,
                                        const LinearOptions& options, const WarmStart& start,
                                        const Supervision& supervision);

}  // namespace softmargin
