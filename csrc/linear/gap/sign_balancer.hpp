#pragma once

#include "base/pack.hpp"
#include "linear/problem.hpp"

namespace softmargin {

// Makes Σ_i β_i = 0 in each of L lanes, by scaling down the sign that weighs more.
template <class Real, int L>
class SignBalancer {
  using Lanes = Pack<Real, L>;

 public:
  SignBalancer(const Problem& problem, const Real* duals) {
    using Sums = Pack<double, L>;
    Sums positive = 0, negative = 0;
    for (size_t i = 0; i < problem.examples.size(); ++i) {
      const Sums beta = Sums::load(duals + i * L);
      positive += max(beta, Sums(0));
      negative -= min(beta, Sums(0));
    }
    keep_positive_ = if_less(negative, positive, negative / positive, 1).template as<Real>();
    keep_negative_ = if_less(positive, negative, positive / negative, 1).template as<Real>();
  }

  SOFTMARGIN_INLINE void apply(const Example&, const Real* duals, Real* balanced) const {
    const Lanes beta = Lanes::load(duals);
    (beta * if_less(beta, 0, keep_negative_, keep_positive_)).store(balanced);
  }

 private:
  Lanes keep_positive_, keep_negative_;
};

}  // namespace softmargin
