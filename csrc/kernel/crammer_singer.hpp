// The machine of Crammer and Singer with a kernel. Row i has a dual variable for each
// class, and the scores are f_k(x) = Σ_i β_ik k(x_i, x) + b_k:
//
//   maximise    Σ_i β_iy − ½ Σ_k β_kᵀ K β_k
//   subject to  β_iy ≤ C_i,  β_ik ≤ 0 for k ≠ y_i,  Σ_k β_ik = 0,  Σ_i β_ik = 0.
//
// The last constraint ties all classes together, so that no step on two variables keeps it.
// As in the linear solver, a step optimises one row (linear/losses/crammer_singer_loss.hpp) and the
// method of multipliers meets the constraint: b_k = λ_k + ρ Σ_i β_ik. As in SMO, the steps are
// taken on a working set whose kernel block is at hand. On many rows, K β is first kept in single
// precision, and only for the rows that may still move.
//
// Under that constraint the origin of the feature space is arbitrary. The steps are longest
// with it at the data's mean, so they use K_ij − m_i − m_j + m̄, where m is K's mean row.
#pragma once

#include "kernel/formulations.hpp"

namespace softmargin {

// A machine for each class, all with the same outcome.
[[nodiscard]] std::vector<KernelMachine> train_crammer_singer(const Context& context,
                                                              const RowsByClass& rows,
                                                              const Labels& y,
                                                              const KernelStart& start);

}  // namespace softmargin
