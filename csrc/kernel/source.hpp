// Gives each machine of a fit the fastest kind of kernel matrix for the data.
#pragma once

#include <memory>
#include <optional>

#include "kernel/cache.hpp"
#include "kernel/feature_space.hpp"
#include "kernel/train.hpp"

namespace softmargin {

class KernelSource {
 public:
  KernelSource(const Matrix& x, const RowsByClass& rows, bool pairwise,
               const KernelOptions& options, Team& team);

  const FeatureSpace& space() const { return space_; }

  std::unique_ptr<KernelMatrix<double>> exact() const;
  // Null where single precision would gain little or lose too much.
  std::unique_ptr<KernelMatrix<float>> rough(Contest contest);

 private:
  const Matrix& x_;
  bool pairwise_;
  Team& team_;
  FeatureSpace space_;
  bool has_rough_;
  std::optional<KernelCache> cache_;
};

}  // namespace softmargin
