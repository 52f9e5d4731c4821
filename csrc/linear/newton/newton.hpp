// Newton's method in the primal, for data on which coordinate descent crawls.
//
// The hinge has no second derivative, so the dual is solved by proximal steps, each of
// which is a smooth primal problem (the augmented Lagrangian method):
//
//   minimise  ψ(W, b) = ½‖W‖² + Σ_i max_β [ −loss_i*(−β) − β·f(x_i) − ‖β − c_i‖² / 2σ_i ].
//
// The maximiser β_i is Loss::step, so ∇ψ = W − Σ_i z_i β_iᵀ, and ψ is piecewise quadratic.
// When ψ is nearly minimal, the centres c move to β and σ grows. The squared hinge is
// smooth as it is, and takes σ = ∞ unless C is large.
//
// A tall problem starts from the solution of a sample of its rows, and that from a smaller one.
#pragma once

#include "linear/gap/certificate.hpp"

namespace softmargin {

struct NewtonRun {
  Certificate certificate;
  int64_t steps = 0;
  bool stalled = false;
};

// Improves one machine's solution in place, from any weights and any feasible duals.
// `epsilon` is the precision in which the caller will keep the weights.
template <class Loss>
[[nodiscard]] NewtonRun run_newton(const Problem& problem, const Loss& loss,
                                   Solution<double>& solution, int64_t max_steps, double epsilon,
                                   Team& team, Allowance& allowance);

// Roughly what run_newton costs for one machine, in passes of coordinate descent.
[[nodiscard]] double newton_cost(const Problem& problem, size_t outputs, bool smooth);

}  // namespace softmargin
