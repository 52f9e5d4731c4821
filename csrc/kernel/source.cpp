#include "kernel/source.hpp"

#include <stdexcept>

#include "kernel/cached_matrix.hpp"
#include "kernel/linear_matrix.hpp"
#include "kernel/precomputed_matrix.hpp"
#include "kernel/spatial_order.hpp"
#include "kernel/tiled_matrix.hpp"

namespace softmargin {
namespace {

constexpr size_t kFewRows = 1000;          // which gain nothing from single precision
constexpr size_t kMinRowsForTiles = 6000;  // of the largest machine

// Empty unless tiles pay.
std::vector<int32_t> order_for_tiles(const FeatureSpace& space, const Matrix& x,
                                     const RowsByClass& classes, bool pairwise, Team& team) {
  const Rows rows = classes.all();
  const size_t largest =
      pairwise ? 2 * std::ranges::max_element(classes.by_class(), {}, std::ranges::size)->size()
               : rows.size();
  if (std::min(largest, rows.size()) < kMinRowsForTiles || !space.suits_tiles()) return {};
  std::vector<int32_t> order = in_spatial_order(x, rows, team);
  if (!tiles_pay(rows.size(), Tiles<float>(x, order, space.kernel().gamma, team).size())) return {};
  return order;
}

}  // namespace

KernelSource::KernelSource(const Matrix& x, const RowsByClass& rows, bool pairwise,
                           const KernelOptions& options, Team& team)
    : pairwise_(pairwise),
      team_(team),
      // Moving the origin changes a linear machine unless Σ β = 0.
      space_(options.kernel, x, rows.all(), options.formulation != Formulation::one_class, team),
      order_(order_for_tiles(space_, x, rows, pairwise, team)),
      x_(is_tiled() ? SparseRows(x) : SparseRows(space_, x, team)) {
  if (is_tiled()) {
    space_.limit_reach(kTileReach);
    ranks_.resize(x.rows);
    for (int32_t rank = 0; const int32_t row : order_) ranks_[row] = rank++;
  }
  has_rough_ = rows.all().size() > kFewRows && space_.suits_single_precision();
  if (!(space_.largest_value() < 1e150)) {
    throw std::invalid_argument(
        "The kernel overflows on this data, and its values are not finite. Scale the features, "
        "or lower gamma or degree.");
  }
  if (!has_rough_ || is_tiled() || space_.is_narrow()) return;
  const auto segments = pairwise ? rows.by_class() : std::vector(1, rows.all());
  const double copy_bytes = 1.0 * sizeof(float) * x.rows * x.columns;
  const bool copies = space_.is_dense() && x.double_values && copy_bytes <= options.cache_bytes / 8;
  const size_t capacity =
      KernelCache::capacity(segments, x.rows, options.cache_bytes - copies * copy_bytes);
  if (capacity < 64) return;
  cache_.emplace(segments, x.rows, capacity);
  if (copies) rounded_.emplace(space_, x, team);
}

void KernelSource::sort_rows(std::vector<int32_t>& rows) const {
  if (!is_tiled()) return;
  std::vector<char> is_listed(ranks_.size());
  for (const int32_t row : rows) is_listed[row] = true;
  std::ranges::copy_if(order_, rows.begin(), [&](int32_t row) { return is_listed[row]; });
}

void KernelSource::sort(std::span<Variable> variables) const {
  const auto rank = [&](const Variable& v) { return ranks_[v.row]; };
  if (is_tiled() && !std::ranges::is_sorted(variables, {}, rank))
    std::ranges::stable_sort(variables, {}, rank);
}

std::unique_ptr<KernelMatrix<double>> KernelSource::exact() const {
  if (is_tiled())
    return std::make_unique<TiledMatrix<double>>(x_.view(), space_.kernel().gamma, team_);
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
  if (is_tiled())
    return std::make_unique<TiledMatrix<float>>(x_.view(), space_.kernel().gamma, team_);
  if (!cache_) return std::make_unique<ComputedMatrix<float>>(space_, x_.view(), team_);
  const auto segments =
      pairwise_ ? std::vector{subproblem.positive, subproblem.negative} : std::vector{0};
  return std::make_unique<CachedMatrix>(rounded_ ? rounded_->space() : space_,
                                        rounded_ ? rounded_->view() : x_.view(), *cache_, segments,
                                        team_);
}

}  // namespace softmargin
