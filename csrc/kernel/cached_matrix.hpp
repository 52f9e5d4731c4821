// A kernel matrix for wide rows, whose values cost more to compute than to fetch.
//
// What the cache holds depends on timing, and results must not. So a value has the same bits
// whichever rows are computed with it, and sums run in one order over kept and new values.
#pragma once

#include "kernel/cache.hpp"
#include "kernel/panel.hpp"

namespace softmargin {

class CachedMatrix : public KernelMatrix<float> {
 public:
  // `segments` are those of the machine's rows.
  CachedMatrix(const FeatureSpace& space, const Matrix& x, KernelCache& cache,
               std::vector<int32_t> segments, Team& team);
  ~CachedMatrix() override;

  void block(Rows rows, float* out, size_t stride) override;
  std::vector<double> multiply(Rows targets, const Terms& sources) override;

 private:
  // sums[position] += Σ_s K(segment's row, sources[s]) · factors[s], at least where `wanted`.
  // Without factors, only fills the cache.
  void add_products(CacheSegment& segment, const std::vector<char>& wanted, Rows sources,
                    const double* factors, double* sums);

  const Matrix& x_;
  KernelCache& cache_;
  std::vector<int32_t> segments_;
  Team& team_;
  Panel<float> panel_;
  std::vector<int32_t> chosen_;  // the panel's rows
};

}  // namespace softmargin
