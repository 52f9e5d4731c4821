#include "kernel/feature_space.hpp"

#include <cmath>

#include "base/row_ops.hpp"

namespace softmargin {

FeatureSpace::FeatureSpace(const Kernel& kernel, const Matrix& x, Team& team)
    : kernel_(kernel), columns_(x.columns) {
  const size_t samples = std::min<size_t>(x.rows, 256);
  size_t nonzeros = 0;
  for (size_t s = 0; s < samples; ++s) {
    x.for_each_entry(s * x.rows / samples, [&](size_t, auto value) { nonzeros += value != 0; });
  }
  is_dense_ = columns_ <= 32 || 4 * nonzeros >= samples * columns_;
  cost_ = 16 + (is_dense_ ? columns_ : nonzeros / samples);

  if (is_dense_) origin_.resize(columns_);
  if (is_dense_ && (kernel.kind == KernelKind::rbf || kernel.kind == KernelKind::linear)) {
    const double share = 1.0 / samples;
    for (size_t s = 0; s < samples; ++s)
      add_row<1>(x, s * x.rows / samples, &share, 1, origin_.data());
  }

  std::vector<double> norms(x.rows);
  team.for_ranges(x.rows, grain_for(cost_), [&](size_t begin, size_t end) {
    std::vector<double> centred(origin_.size());
    for (size_t i = begin; i < end; ++i) {
      if (is_dense_) expand(x, i, centred.data());
      norms[i] = is_dense_ ? squared_norm(DenseRow<double>{centred.data(), columns_})
                           : x.visit_row(i, [](auto row) { return squared_norm(row); });
    }
  });
  for (const double norm : norms) {
    largest_norm_ = std::max(largest_norm_, norm);
    mean_norm_ += norm / x.rows;
  }
}

double FeatureSpace::largest_value() const {
  const double argument = kernel_.gamma * largest_norm_ + std::abs(kernel_.coef0);
  if (kernel_.kind == KernelKind::linear) return largest_norm_;
  return kernel_.kind == KernelKind::polynomial ? std::pow(argument, kernel_.degree) : 1;
}

double FeatureSpace::error_scale() const {
  const double argument = kernel_.gamma * mean_norm_ + std::abs(kernel_.coef0);
  if (kernel_.kind == KernelKind::linear) return mean_norm_;
  if (kernel_.kind == KernelKind::rbf) return 1 + 2 * kernel_.gamma * mean_norm_;
  if (kernel_.kind == KernelKind::sigmoid) return 1 + argument;
  return kernel_.degree * std::pow(argument, kernel_.degree);
}

bool FeatureSpace::suits_single_precision() const {
  const auto is_moderate = [](double value) { return 1e-12 < value && value < 1e12; };
  const bool exponents_cancel =
      kernel_.kind == KernelKind::rbf && kernel_.gamma * largest_norm_ > 1e3;
  return is_moderate(largest_value()) && is_moderate(largest_norm_) && !exponents_cancel;
}

}  // namespace softmargin
