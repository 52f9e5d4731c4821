// The arithmetic of models/calibration.py.
#pragma once

#include "base/monitor.hpp"
#include "base/owned_matrix.hpp"

namespace softmargin {

// A class's logit is Σ_p slopes[p] · clamp(margin, knots[p], knots[p + 1]) + score_factor · score.
struct Calibration {
  const double* knots;
  const double* slopes;
  size_t pieces;
  double score_factor;
  const bool* is_possible;  // by class
};

// The log softmax of the logits, such that the class with the highest score is the most probable.
// Scores and margins are dense, rows × classes, in double precision.
[[nodiscard]] OwnedMatrix log_probabilities(const Matrix& scores, const Matrix& margins,
                                            const Calibration& calibration,
                                            const Supervision& supervision);

}  // namespace softmargin
