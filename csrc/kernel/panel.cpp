#include "kernel/panel.hpp"

#include <cmath>

#include "base/elementary.hpp"

namespace softmargin {
namespace {

// `zeros` is as long as a row, and is left as it was found.
double squared_distance(const Matrix& x, size_t i, const Matrix& z, size_t k, double* zeros) {
  x.for_each_entry(i, [&](size_t j, double value) { zeros[j] = value; });
  z.for_each_entry(k, [&](size_t j, double value) { zeros[j] -= value; });
  double sum = 0;
  const auto collect = [&](size_t j, double) {
    sum += zeros[j] * zeros[j];
    zeros[j] = 0;
  };
  x.for_each_entry(i, collect);
  z.for_each_entry(k, collect);
  return sum;
}

}  // namespace

template <class Real>
Real Panel<Real>::expand(const Matrix& x, size_t i, Real* row) const {
  space_.expand(x, i, row);
  return contiguous_dot<Real>(row, row, padded_columns());
}

template <class Real>
void Panel<Real>::choose(const Matrix& x, std::span<const int32_t> rows, Team& team) {
  const size_t columns = space_.columns();
  stride_ = round_up(rows.size(), kWidth);
  chosen_from_ = x;
  chosen_.assign(rows.begin(), rows.end());
  norms_.reset(stride_);
  if (!space_.is_dense()) {
    index_.assign(x, rows, stride_);
    for (size_t c = 0; c < rows.size(); ++c) norms_[c] = squared_norm(x, rows[c]);
    return;
  }
  strips_.reset(stride_ * columns);
  constexpr size_t kGroup = kPerRegister<Real>;
  const size_t padded = padded_columns();
  team.for_ranges(
      rows.size(), round_up(grain_for(8 * columns), kWidth), [&](size_t begin, size_t end) {
        std::vector<Real> expanded(kGroup * padded);
        for (size_t c = begin; c < end; c += kGroup) {
          // The last row fills what is left of its group.
          for (size_t r = 0; r < kGroup; ++r)
            norms_[c + r] =
                expand(x, rows[std::min(c + r, rows.size() - 1)], &expanded[r * padded]);
          Real* strip = &strips_[c / kWidth * kWidth * columns + c % kWidth];
          for (size_t j = 0; j < columns; ++j) {
            for (size_t r = 0; r < kGroup; ++r) strip[j * kWidth + r] = expanded[r * padded + j];
          }
        }
      });
}

template <class Real>
void Panel<Real>::evaluate(const Matrix& x, std::span<const int32_t> rows, const Use& use) const {
  const size_t batch =
      rows.size() == 1 ? 1 : std::min(batch_size(), round_up(rows.size(), kTileRows));
  const size_t columns = space_.columns(), padded = padded_columns();
  Buffer<Real> values(batch * stride_), expanded(space_.is_dense() ? batch * padded : 0);
  Buffer<double> zeros(space_.is_far_flung() ? columns : 0);
  std::vector<Real> norms(batch);
  typename InvertedIndex<Real>::Scratch scratch;

  for (size_t first = 0; first < rows.size(); first += batch) {
    const size_t count = std::min(batch, rows.size() - first);
    const Rows now = rows.subspan(first, count), rest = rows.subspan(first + count);
    if (space_.is_dense()) {
      for (size_t r = 0; r < count; ++r) norms[r] = expand(x, now[r], &expanded[r * padded]);
      multiply_dense(expanded.data(), count, values.data(), x,
                     rest.first(std::min(batch, rest.size())));
    } else {
      index_.multiply(x, now, values.data(), scratch);
      for (size_t r = 0; r < count; ++r) norms[r] = squared_norm(x, now[r]);
    }
    for (size_t r = 0; r < count; ++r) {
      if (space_.is_far_flung()) {
        apply_rbf_with_care(x, rows[first + r], norms[r], &values[r * stride_], zeros);
      } else {
        apply_kernel(norms[r], &values[r * stride_]);
      }
    }
    use(first, count, values.data());
  }
}

template <class Real>
void Panel<Real>::multiply_dense(const Real* rows, size_t count, Real* products, const Matrix& x,
                                 Rows coming) const {
  const size_t columns = space_.columns(), padded = padded_columns(), stride = stride_;
  if (count == 1) {  // These sums run in the tile's order.
    for (size_t c = 0; c < stride; c += kWidth)
      dot<Real, kWidth>(DenseRow<Real>{rows, columns}, &strips_[c * columns], kWidth)
          .store(products + c);
    return;
  }
  const size_t fetches_each = ceil_div(coming.size(), stride / kWidth * ceil_div(count, kTileRows));
  auto next = coming.begin();
  for (size_t c = 0; c < stride; c += kWidth) {
    for (size_t top = 0; top < count; top += kTileRows) {
      for (size_t f = 0; f < fetches_each && next != coming.end(); ++f)
        prefetch_row(x, *next++, 2048);
      multiply_tile<Real>({rows + top * padded, padded, 1}, &strips_[c * columns], kWidth, columns,
                          [&](int r, const auto& sums)
                              SOFTMARGIN_INLINE { sums.store(products + (top + r) * stride + c); });
    }
  }
}

// Turns one row's dot products into kernel values.
template <class Real>
void Panel<Real>::apply_kernel(Real norm, Real* values) const {
  using V = Pack<Real, kWidth>;
  const Kernel& kernel = space_.kernel();
  const Real gamma = kernel.gamma, coef0 = kernel.coef0;
  const auto transform = [&, stride = stride_, norms = norms_.data()](auto f) SOFTMARGIN_INLINE {
    for (size_t c = 0; c < stride; c += kWidth)
      f(V::load(values + c), V::load(norms + c)).store(values + c);
  };
  switch (kernel.kind) {
    case KernelKind::linear:
    case KernelKind::precomputed:
      return;
    case KernelKind::rbf:
      return transform([&, scale = gamma * std::numbers::log2e_v<Real>](V dots, V norms)
                           SOFTMARGIN_INLINE {
                             // This rounds alike whichever of the two rows was chosen.
                             const V exponent = scale * (2 * dots - (norms + norm));
                             return exp2(min(max(exponent, V(kMinExponent<Real>)), V(0)));
                           });
    case KernelKind::polynomial:
      return transform([&](V dots, V)
                           SOFTMARGIN_INLINE { return pow(gamma * dots + coef0, kernel.degree); });
    case KernelKind::sigmoid:
      return transform([&](V dots, V) SOFTMARGIN_INLINE { return tanh(gamma * dots + coef0); });
  }
}

template <class Real>
void Panel<Real>::apply_rbf_with_care(const Matrix& x, size_t i, Real norm, Real* values,
                                      Buffer<double>& zeros) const {
  constexpr double kNegligible = 50;  // as an exponent
  const double gamma = space_.kernel().gamma;
  for (size_t c = 0; c < chosen_.size(); ++c) {
    const double size = gamma * (norm + norms_[c]);
    double exponent = size - 2 * gamma * values[c];
    if (size > FeatureSpace::kFarFlung && !(exponent - 1e-13 * size > kNegligible)) {
      exponent = gamma * squared_distance(x, i, chosen_from_, chosen_[c], zeros.data());
    }
    values[c] = exponent < kNegligible ? std::exp(-std::max(exponent, 0.0)) : 0;
  }
}

template class Panel<float>;
template class Panel<double>;

}  // namespace softmargin
