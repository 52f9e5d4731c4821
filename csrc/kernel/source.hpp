// Gives each machine of a fit the fastest kind of kernel matrix for the data.
#pragma once

#include <memory>
#include <optional>

#include "kernel/cache.hpp"
#include "kernel/copies.hpp"
#include "kernel/dual.hpp"
#include "kernel/train.hpp"

namespace softmargin {

class KernelSource {
 public:
  KernelSource(const Matrix& x, const RowsByClass& rows, bool pairwise,
               const KernelOptions& options, Team& team);

  const FeatureSpace& space() const { return space_; }

  bool is_tiled() const { return !order_.empty(); }
  size_t rows() const { return x_.view().rows; }

  // These put rows, or their variables, into the order in which they are served fastest.
  void sort_rows(std::vector<int32_t>& rows) const;
  void sort(std::span<Variable> variables) const;

  std::unique_ptr<KernelMatrix<double>> exact() const;
  // Null where single precision would gain little or lose too much.
  std::unique_ptr<KernelMatrix<float>> rough(Subproblem subproblem);

 private:
  bool pairwise_;
  Team& team_;
  FeatureSpace space_;
  std::vector<int32_t> order_, ranks_;  // the rows in spatial order, and each row's place there
  SparseRows x_;
  bool has_rough_;
  std::optional<RoundedRows> rounded_;
  std::optional<KernelCache> cache_;
};

}  // namespace softmargin
