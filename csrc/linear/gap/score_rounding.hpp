// How wrong rounding can make a row's margins, here or wherever the model is used. That follows
// the size of the terms, Σ_j |w_j x_j| + |b|, which on data far from 0 dwarfs the score itself.
//
// It covers a float32 copy of X and float32 weights, so a gap holds on the caller's X.
#pragma once

#include "linear/problem.hpp"

namespace softmargin {

// Whether Σ_j |w_j x_j| is bounded by ‖w‖ ‖x‖, or takes a pass over the row.
enum class TermSizes { bounded, summed };

template <class Loss>
class ScoreRounding {
  using Real = typename Loss::Real;
  using Lanes = typename Loss::Lanes;
  using Group = Pack<Real, Loss::kGroup>;

 public:
  // `weights` is features × width. `epsilon` is the precision in which they are kept.
  ScoreRounding(const Problem& problem, const Real* weights, std::span<const double> intercepts,
                double epsilon, TermSizes method)
      : problem_(problem),
        weights_(weights),
        width_(intercepts.size()),
        epsilon_(epsilon),
        method_(method) {
    // 2 is for the margin's own rounding and the lone features. The targets' centre stays a double.
    const double centre = std::abs(problem.options.target_centre);
    constants_ = by_machine([&](size_t k) { return abs(Group::load(&intercepts[k])); }) +
                 static_cast<Real>(2 + centre * std::numeric_limits<double>::epsilon() / epsilon);
    if (method == TermSizes::summed) return;
    Buffer<Real> lengths(width_);
    for (size_t j = 0; j < problem.x.columns; ++j) {
      for (size_t k = 0; k < width_; k += Loss::kGroup) {
        const Group own = Group::load(weights + j * width_ + k);
        (own * own).add_to(&lengths[k]);
      }
    }
    for (size_t k = 0; k < width_; ++k) lengths[k] = std::sqrt(lengths[k]);
    lengths_ = by_machine([&](size_t k) { return Group::load(&lengths[k]); });
  }

  SOFTMARGIN_INLINE Lanes of(size_t i) const {
    const Example& example = problem_.examples[i];
    if (method_ == TermSizes::bounded) {
      return epsilon_ * (constants_ + lengths_ * static_cast<Real>(std::sqrt(example.norm)));
    }
    return epsilon_ * (constants_ + summed_sizes(example.row));
  }

 private:
  Lanes summed_sizes(size_t row) const {
    return by_machine([&](size_t k) {
      Group sizes = 0;
      problem_.x.for_each_entry(row, [&](size_t j, Real value) SOFTMARGIN_INLINE {
        sizes += abs(value * Group::load(weights_ + j * width_ + k));
      });
      return sizes;
    });
  }

  // sizes(k) gives a group of outputs. The Crammer–Singer machine's margin is a difference of two.
  template <class F>
  Lanes by_machine(F sizes) const {
    if constexpr (Loss::kZeroSum) {
      Group most = 0;
      for (size_t k = 0; k < width_; k += Loss::kGroup) most = max(most, sizes(k));
      return 2 * most.largest();
    } else {
      return sizes(0);
    }
  }

  const Problem& problem_;
  const Real* weights_;
  size_t width_;
  Real epsilon_;
  TermSizes method_;
  Lanes constants_ = 0, lengths_ = 0;
};

}  // namespace softmargin
