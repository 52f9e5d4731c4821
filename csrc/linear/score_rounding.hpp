// How wrong rounding can make a row's scores, here or wherever the model is used. That follows
// the size of the terms, Σ_j |w_j x_j| + |b|, which on data far from 0 dwarfs the score itself.
#pragma once

#include "linear/design.hpp"

namespace softmargin {

class ScoreRounding {
 public:
  ScoreRounding(const Design& design, const Buffer<double>& table)
      : problem_(design.problem()), sizes_(design.features()) {
    for (size_t j = 0; j < sizes_.size(); ++j) {
      for (size_t k = 0; k < design.width(); ++k) {
        sizes_[j] += std::abs(table[j * design.width() + k]);
      }
    }
    constant_ += std::abs(problem_.options.target_centre);
    length_ = std::sqrt(contiguous_dot<double>(sizes_.data(), sizes_.data(), sizes_.size()));
    for (const double intercept : design.scores_at_origin(table.data())) {
      constant_ += std::abs(intercept);
    }
  }

  double estimate(size_t example) const {
    double terms = 0;
    problem_.x.for_each_entry(problem_.examples[example].row, [&](size_t j, double value) {
      terms += sizes_[j] * std::abs(value);
    });
    return kEpsilon * (constant_ + terms);
  }

  // No less than the estimate, and needs no pass over the row.
  double bound(size_t example) const {
    return kEpsilon * (constant_ + length_ * std::sqrt(problem_.examples[example].norm));
  }

 private:
  static constexpr double kEpsilon = std::numeric_limits<double>::epsilon();

  const Problem& problem_;
  std::vector<double> sizes_;
  double length_ = 0, constant_ = 2;  // for the margin's own rounding
};

}  // namespace softmargin
