// CoCoA+ in two parts: two threads share the sweep of a lone machine, with no race and so the same
// result on any number of threads.
//
// A sweep is cut into rounds, and each round's rows into two random halves. A half works on weights
// of its own, and counts its every change twice: once for itself, and once as a forecast of the
// other half's. The mean of the two tables is then exact again:
//
//   ½ ((W + 2 ΔW₀) + (W + 2 ΔW₁)) = W + ΔW₀ + ΔW₁.
//
// Without the forecast, both halves would mend what the rows have in common, and so overshoot.
#pragma once

#include "base/buffer.hpp"
#include "base/matrix.hpp"

namespace softmargin {

// How many rounds a sweep can afford, or 0 if halving it would not pay.
inline size_t rounds_for(const Matrix& x, size_t visits) {
  constexpr size_t kMinWork = 50'000, kWorkPerWeight = 4, kMaxRounds = 16;
  const size_t work = visits * (x.mean_row_size() + 32);
  const size_t rounds = work / std::max(kWorkPerWeight * x.columns, kMinWork);
  return rounds < 2 ? 0 : std::min(rounds, kMaxRounds);
}

// The halves' tables. Each is written by its own half alone, and read by the other only from end
// to end, since cores hand over scattered cache lines slowly.
template <class Real>
class CocoaTables {
 public:
  // The table on which a half works in this round.
  Real* begin_round(size_t round, size_t half, const Buffer<Real>& start) {
    Buffer<Real>& own = tables_[round % 2][half];
    if (own.size() == 0) own = Buffer<Real>(start.size());
    if (round == 0) {
      std::copy_n(start.data(), start.size(), own.data());
    } else {
      average(round - 1, 0, own.size(), own);
    }
    return own.data();
  }

  // Of the two tables as a round left them.
  void average(size_t round, size_t begin, size_t end, Buffer<Real>& mean) const {
    const Real *first = tables_[round % 2][0].data(), *second = tables_[round % 2][1].data();
    Real* target = mean.data();
    for (size_t at = begin; at < end; ++at) target[at] = (first[at] + second[at]) / 2;
  }

 private:
  Buffer<Real> tables_[2][2];
};

}  // namespace softmargin
