#pragma once

#include <cmath>

#include "base/owned_matrix.hpp"

namespace softmargin {

// Turns the scores of the pairs (0, 1), (0, 2), ..., each positive for its first class, into
// a score for each class: its votes, plus its summed margins squeezed into (−1/3, 1/3).
inline OwnedMatrix count_votes(const double* pair_scores, size_t rows, size_t classes) {
  OwnedMatrix result = OwnedMatrix::dense<double>(rows, classes);
  std::vector<double> margins(classes);
  for (size_t i = 0; i < rows; ++i) {
    double* votes = result.typed_values<double>() + i * classes;
    std::fill(margins.begin(), margins.end(), 0);
    for (size_t first = 0; first < classes; ++first) {
      const size_t rivals = classes - first - 1;
      size_t wins = 0;
      for (size_t r = 0; r < rivals; ++r) {
        wins += pair_scores[r] >= 0;
        votes[first + 1 + r] += pair_scores[r] < 0;
        margins[first + 1 + r] -= pair_scores[r];
      }
      const double margin = std::reduce(pair_scores, pair_scores + rivals, margins[first]);
      votes[first] += wins + margin / (3 * (std::abs(margin) + 1));
      pair_scores += rivals;
    }
  }
  return result;
}

}  // namespace softmargin
