// Two-class machines on one block of their rows, for data that is never all in one place.
//
// The caller holds W = Σ_i x_i β_iᵀ over all the rows, and b. A step raises, over the block's β,
//
//   −Σ_i loss_i*(−β_i) − Σ_i Δβ_i (Wᵀx_i + b) − ½ σ ‖Σ_i x_i Δβ_iᵀ‖² − ½ σ ρ (Σ_i Δβ_i)².
//
// With σ = 1 this is the dual itself, with the intercept handled as in coordinate_descent.hpp.
// A larger σ takes a shorter step.
#pragma once

#include "linear/gap/certificate.hpp"
#include "linear/train.hpp"

namespace softmargin {

// Weights and duals are row-major, with a column for each machine, and all float or all double.
struct Block {
  Matrix x;
  Labels y;                 // costs are finite, and a row that costs nothing keeps β = 0
  Matrix positive_classes;  // row k lists those of machine k
  bool squared = true;
  bool single_precision = false;
  void* weights = nullptr;       // features × machines
  double* intercepts = nullptr;  // by machine
  void* duals = nullptr;         // rows × machines, signed
};

struct BlockStepOptions {
  double rho = 0;
  double curvature_scale = 1;  // σ
  int passes = 1;              // later ones leave out the rows that have been shrunk
  uint64_t seed = 0;
};

// Moves the duals by Δβ, the weights by Σ x_i Δβ_iᵀ and the intercepts by ρ Σ Δβ, in place.
// Returns Σ Δβ for each machine.
std::vector<double> step_block(const Block& block, const BlockStepOptions& options,
                               const Supervision& supervision);

// A block's part of the sums in certificate.hpp, with α = |β|. Balancing scales down one sign,
// by a factor that only all the blocks together know, so each sign has its own: negative first.
struct BlockGapSums {
  double loss = 0;
  double hidden = 0, unsure = 0;
  double mass[2] = {};      // Σ α
  double gain[2] = {};      // Σ α (1 − margin)
  double charge[2] = {};    // Σ α² / 4C, for the squared hinge
  double leverage[2] = {};  // Σ α ‖x‖
};

// Changes nothing in the block. The weights need not be those of the duals. slack[i]
// becomes how far row i's scores can move before any of its duals does.
[[nodiscard]] std::vector<BlockGapSums> sum_block_gaps(const Block& block, float* slack,
                                                       const Supervision& supervision);

// The certificate of one machine, from the sum of all its blocks' sums. See `certify`.
[[nodiscard]] Certificate certify_blocks(const LinearOptions& options, const BlockGapSums& sums,
                                         double squared_norm, double residual);

}  // namespace softmargin
