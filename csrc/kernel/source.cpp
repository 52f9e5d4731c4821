#include "kernel/source.hpp"

#include <stdexcept>

#include "kernel/cached_matrix.hpp"
#include "kernel/linear_matrix.hpp"
#include "kernel/precomputed_matrix.hpp"

namespace softmargin {

KernelSource::KernelSource(const Matrix& x, const RowsByClass& rows, bool pairwise,
                           const KernelOptions& options, Team& team)
    : pairwise_(pairwise),
      team_(team),
      // Moving the origin changes a linear machine unless Σ β = 0.
      space_(options.kernel, x, rows.all(), options.formulation != Formulation::one_class, team),
      x_(space_, x, team),
      has_rough_(rows.all().size() > 1000 && space_.suits_single_precision() &&
                 options.formulation != Formulation::crammer_singer) {
  if (!(space_.largest_value() < 1e150)) {
    throw std::invalid_argument(
        "The kernel overflows on this data, and its values are not finite. Scale the features, "
        "or lower gamma or degree.");
  }
  if (!has_rough_ || space_.is_narrow()) return;
  const auto segments = pairwise ? rows.by_class() : std::vector(1, rows.all());
  const double copy_bytes = 1.0 * sizeof(float) * x.rows * x.columns;
  const bool copies = space_.is_dense() && x.double_values && copy_bytes <= options.cache_bytes / 8;
  const size_t capacity =
      KernelCache::capacity(segments, x.rows, options.cache_bytes - copies * copy_bytes);
  if (capacity < 64) return;
  cache_.emplace(segments, x.rows, capacity);
  if (copies) rounded_.emplace(space_, x, team);
}

std::unique_ptr<KernelMatrix<double>> KernelSource::exact() const {
  switch (space_.kernel().kind) {
    case KernelKind::precomputed:
      return std::make_unique<PrecomputedMatrix>(x_.view(), team_);
    case KernelKind::linear:
      return std::make_unique<LinearMatrix>(space_, x_.view(), team_);
    default:
      return std::make_unique<ComputedMatrix<double>>(space_, x_.view(), team_);
  }
}

std::unique_ptr<KernelMatrix<float>> KernelSource::rough(Subproblem subproblem) {
  if (!has_rough_) return nullptr;
  if (!cache_) return std::make_unique<ComputedMatrix<float>>(space_, x_.view(), team_);
  const auto segments =
      pairwise_ ? std::vector{subproblem.positive, subproblem.negative} : std::vector{0};
  return std::make_unique<CachedMatrix>(rounded_ ? rounded_->space() : space_,
                                        rounded_ ? rounded_->view() : x_.view(), *cache_, segments,
                                        team_);
}

}  // namespace softmargin
