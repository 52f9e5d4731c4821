// Gives each machine of a fit the fastest kind of kernel matrix for the data.
#pragma once

#include <memory>
#include <optional>

#include "kernel/cache.hpp"
#include "kernel/copies.hpp"
#include "kernel/train.hpp"

namespace softmargin {

class KernelSource {
 public:
  KernelSource(const Matrix& x, const RowsByClass& rows, bool pairwise,
               const KernelOptions& options, Team& team);

  const FeatureSpace& space() const { return space_; }

  std::unique_ptr<KernelMatrix<double>> exact() const;
  // Null where single precision would gain little or lose too much.
  std::unique_ptr<KernelMatrix<float>> rough(Subproblem subproblem);

 private:
  bool pairwise_;
  Team& team_;
  FeatureSpace space_;
  SparseRows x_;
  bool has_rough_;
  std::optional<RoundedRows> rounded_;
  std::optional<KernelCache> cache_;
};

}  // namespace softmargin
