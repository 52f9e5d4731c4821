// The squared hinge under an L1 penalty, which sets most weights to zero:
//
//   minimise  P = ‖w‖₁ + Σ_i C_i max(0, 1 − y_i (w·x_i + b))²,
//   maximise  D = Σ_i α_i − α_i² / 4C_i
//   subject to  α ≥ 0,  ‖Σ_i α_i y_i x_i‖∞ ≤ 1  and  Σ_i α_i y_i = 0.
//
// A penalised intercept is one more feature, as in LIBLINEAR. The solver is a proximal Newton
// method on a growing set of features: each step solves a lasso (lasso.hpp) over the rows that
// are inside the margin. α_i = 2 C_i ξ_i, balanced and scaled to be feasible, gives the gap.
#pragma once

#include "base/team.hpp"
#include "linear/losses/hinge_loss.hpp"

namespace softmargin {

// Features × examples, stored as the problem's rows are.
[[nodiscard]] OwnedMatrix columns_of(const Problem& problem, Team& team);

// Improves the solution's weights and intercept in place, and sets its duals.
[[nodiscard]] LinearOutcome solve_l1(const Problem& problem, const Matrix& columns,
                                     const HingeLoss<double, 1>& loss, Solution<double>& solution,
                                     Team& team, Allowance& allowance);

}  // namespace softmargin
