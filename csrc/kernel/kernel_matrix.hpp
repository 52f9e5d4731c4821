// The two things that SMO asks of the training rows' kernel matrix K.
#pragma once

#include "kernel/panel.hpp"

namespace softmargin {

using Rows = std::span<const int32_t>;

template <class Real>
class KernelMatrix {
 public:
  KernelMatrix(const FeatureSpace& space, const Matrix& x, Team& team)
      : x_(x), team_(team), panel_(space) {}

  // out[r * stride + c] = K(rows[r], rows[c])
  void block(Rows rows, Real* out, size_t stride) {
    panel_.choose(x_, rows);
    for_each_row(rows, [&](size_t r, const Real* values) {
      std::copy_n(values, rows.size(), out + r * stride);
    });
  }

  // The sums Σ_s K(targets[t], sources[s]) · factors[s].
  std::vector<double> multiply(Rows targets, Rows sources, std::span<const double> factors) {
    std::vector<double> sums(targets.size());
    const size_t chunks = ceil_div(sources.size(), kMostSources);
    for (size_t first = 0; first < sources.size() && !targets.empty();) {
      const size_t size = std::min(round_up(ceil_div(sources.size(), chunks), kTileColumns<Real>),
                                   sources.size() - first);
      panel_.choose(x_, sources.subspan(first, size));
      Buffer<Real> padded(panel_.stride());
      std::copy_n(&factors[first], size, padded.data());
      for_each_row(targets, [&](size_t t, const Real* values) {
        using V = Pack<Real, kTileColumns<Real>>;
        V sum = 0;
        for (size_t c = 0; c < padded.size(); c += V::kSize)
          sum += V::load(values + c) * V::load(&padded[c]);
        sums[t] += sum.sum();
      });
      first += size;
    }
    return sums;
  }

 private:
  static constexpr size_t kMostSources = 576;

  template <class F>
  void for_each_row(Rows rows, F f) {
    team_.for_ranges(rows.size(), panel_.grain(), [&](size_t begin, size_t end) {
      panel_.evaluate(x_, rows.subspan(begin, end - begin),
                      [&](size_t first, size_t count, const Real* values) {
                        for (size_t r = 0; r < count; ++r)
                          f(begin + first + r, values + r * panel_.stride());
                      });
    });
  }

  const Matrix& x_;
  Team& team_;
  Panel<Real> panel_;
};

}  // namespace softmargin
