#include "kernel/feature_space.hpp"

#include <cmath>

#include "base/row_ops.hpp"

namespace softmargin {
namespace {

template <class F>
void for_each_nonzero(const Matrix& x, Rows rows, F f) {
  for (const int32_t i : rows) {
    x.for_each_entry(i, [&](size_t j, double value) {
      if (value != 0) f(j);
    });
  }
}

double median(std::vector<double> values) {
  std::ranges::nth_element(values, values.begin() + values.size() / 2);
  return values[values.size() / 2];
}

}  // namespace

FeatureSpace::FeatureSpace(const Kernel& kernel, const Matrix& x, Rows rows, bool centre_linear,
                           Team& team)
    : kernel_(kernel), columns_(x.columns) {
  if (kernel.kind != KernelKind::precomputed) {
    std::vector<int32_t> sample(std::min<size_t>(rows.size(), 256));
    for (size_t s = 0; s < sample.size(); ++s) sample[s] = rows[s * rows.size() / sample.size()];
    size_t nonzeros = 0;
    for_each_nonzero(x, sample, [&](size_t) { ++nonzeros; });
    is_dense_ = columns_ <= 32 || 4 * nonzeros >= sample.size() * columns_;
    cost_ = 16 + (is_dense_ ? columns_ : 2 * nonzeros / sample.size());

    origin_.resize(is_dense_ ? columns_ : 0);
    if (!is_dense_) {
      find_frequent_columns(x, sample);
    } else if (kernel.kind == KernelKind::rbf ||
               (kernel.kind == KernelKind::linear && centre_linear)) {
      find_origin(x, sample);
    }
  }
  measure_rows(x, rows, team);
}

// The mean of the rows near a typical one. A plain mean would follow a single wild value.
void FeatureSpace::find_origin(const Matrix& x, Rows sample) {
  is_centred_ = true;
  std::vector<double> distances(sample.size()), scratch;
  const auto measure = [&] {
    for (size_t s = 0; s < sample.size(); ++s) {
      visit_row(x, sample[s], scratch, [&](auto row) { distances[s] = squared_norm(row); });
    }
    return median(distances);
  };
  const double one = 1, typical_norm = measure();
  add_row<1>(x, sample[std::ranges::find(distances, typical_norm) - distances.begin()], &one, 1,
             origin_.data());

  const double reach = 100 * measure();
  const double near = std::ranges::count_if(distances, [&](double d) { return d <= reach; });
  std::ranges::fill(origin_, 0);
  for (size_t s = 0; s < sample.size(); ++s) {
    if (distances[s] <= reach) add_row<1>(x, sample[s], &one, 1, origin_.data());
  }
  for (double& sum : origin_) sum /= near;
}

// A vector instruction does the work of about 16 postings, and at half the cost of one.
void FeatureSpace::find_frequent_columns(const Matrix& x, Rows sample) {
  Buffer<uint16_t> counts(columns_);
  const size_t max_if_rare = std::max<size_t>(1, sample.size() / 32);
  for_each_nonzero(x, sample, [&](size_t j) {
    if (++counts[j] == max_if_rare + 1) frequent_.push_back(j);
  });
}

void FeatureSpace::measure_rows(const Matrix& x, Rows rows, Team& team) {
  std::vector<double> norms(rows.size());
  team.for_ranges(rows.size(), grain_for(x.mean_row_size()), [&](size_t begin, size_t end) {
    std::vector<double> scratch;
    for (size_t at = begin; at < end; ++at) {
      if (kernel_.kind == KernelKind::precomputed) {
        x.visit_row(rows[at], [&](auto row) { norms[at] = std::abs(row.values[rows[at]]); });
      } else {
        visit_row(x, rows[at], scratch, [&](auto row) { norms[at] = squared_norm(row); });
      }
    }
  });
  for (const double norm : norms) largest_norm_ = std::max(largest_norm_, norm);
  largest_target_error_ = is_local() ? 1 : error_scale_at(largest_norm_);
  error_scales_.resize(x.rows);
  for (size_t at = 0; at < rows.size(); ++at) error_scales_[rows[at]] = error_scale_at(norms[at]);
}

double FeatureSpace::largest_value() const {
  if (kernel_.kind == KernelKind::rbf || kernel_.kind == KernelKind::sigmoid) return 1;
  if (kernel_.kind != KernelKind::polynomial) return largest_norm_;
  return std::pow(kernel_.gamma * largest_norm_ + std::abs(kernel_.coef0), kernel_.degree);
}

double FeatureSpace::error_scale_at(double norm) const {
  const double argument = kernel_.gamma * norm + std::abs(kernel_.coef0);
  switch (kernel_.kind) {
    case KernelKind::rbf:
      return 1 + 2 * std::min(kernel_.gamma * norm, kFarFlung);
    case KernelKind::sigmoid:
      return std::sqrt(1 + argument);
    case KernelKind::polynomial:
      return std::sqrt(kernel_.degree * std::pow(argument, kernel_.degree));
    default:
      return std::sqrt(norm);
  }
}

bool FeatureSpace::suits_single_precision() const {
  if (kernel_.kind == KernelKind::linear || kernel_.kind == KernelKind::precomputed) return false;
  const auto is_moderate = [](double value) { return 1e-12 < value && value < 1e12; };
  return is_moderate(largest_value()) && is_moderate(largest_norm_) && rbf_reach() <= 1e3;
}

}  // namespace softmargin
