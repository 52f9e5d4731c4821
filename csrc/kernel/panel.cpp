#include "kernel/panel.hpp"

#include "base/elementary.hpp"

namespace softmargin {
namespace {

double stored_norm(const Matrix& x, size_t i) {
  return x.visit_row(i, [](auto row) { return squared_norm(row); });
}

}  // namespace

template <class Real>
void Panel<Real>::choose(const Matrix& x, std::span<const int32_t> rows) {
  const size_t columns = space_.columns();
  stride_ = round_up(rows.size(), kWidth);
  norms_.reset(stride_);
  if (!space_.is_dense()) {
    index_.assign(x, rows, stride_);
    for (size_t c = 0; c < rows.size(); ++c) norms_[c] = stored_norm(x, rows[c]);
    return;
  }
  strips_.reset(stride_ * columns);
  std::vector<Real> expanded(columns);
  for (size_t c = 0; c < rows.size(); ++c) {
    space_.expand(x, rows[c], expanded.data());
    norms_[c] = contiguous_dot<Real>(expanded.data(), expanded.data(), columns);
    Real* strip = &strips_[c / kWidth * kWidth * columns + c % kWidth];
    for (size_t j = 0; j < columns; ++j) strip[j * kWidth] = expanded[j];
  }
}

template <class Real>
void Panel<Real>::evaluate(const Matrix& x, std::span<const int32_t> rows, const Use& use) const {
  const size_t batch = std::min(batch_size(), round_up(rows.size(), kTileRows));
  const size_t columns = space_.columns(), padded = round_up(columns, kPerRegister<Real>);
  Buffer<Real> values(batch * stride_), expanded(space_.is_dense() ? batch * padded : 0);
  std::vector<Real> norms(batch);
  typename InvertedIndex<Real>::Scratch scratch;

  for (size_t first = 0; first < rows.size(); first += batch) {
    const size_t count = std::min(batch, rows.size() - first);
    for (size_t r = 0; r < count; ++r) {
      const size_t i = rows[first + r];
      if (first + r + 8 < rows.size()) prefetch_row(x, rows[first + r + 8]);
      if (space_.is_dense()) {
        Real* row = &expanded[r * padded];
        space_.expand(x, i, row);
        norms[r] = contiguous_dot<Real>(row, row, padded);
      } else {
        index_.multiply(x, i, &values[r * stride_], scratch);
        norms[r] = stored_norm(x, i);
      }
    }
    if (space_.is_dense()) multiply_dense(expanded.data(), count, values.data());
    for (size_t r = 0; r < count; ++r) apply_kernel(norms[r], &values[r * stride_]);
    use(first, count, values.data());
  }
}

template <class Real>
void Panel<Real>::multiply_dense(const Real* rows, size_t count, Real* products) const {
  const size_t columns = space_.columns(), padded = round_up(columns, kPerRegister<Real>);
  const size_t stride = stride_;
  for (size_t c = 0; c < stride; c += kWidth) {
    for (size_t top = 0; top < count; top += kTileRows) {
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
      return;
    case KernelKind::rbf:
      return transform([&, scale = gamma * std::numbers::log2e_v<Real>](V dots, V norms)
                           SOFTMARGIN_INLINE {
                             const V exponent = (2 * dots - norms - norm) * scale;
                             return exp2(min(max(exponent, V(kLeastExponent<Real>)), V(0)));
                           });
    case KernelKind::polynomial:
      return transform([&](V dots, V)
                           SOFTMARGIN_INLINE { return pow(gamma * dots + coef0, kernel.degree); });
    case KernelKind::sigmoid:
      return transform([&](V dots, V) SOFTMARGIN_INLINE { return tanh(gamma * dots + coef0); });
  }
}

template class Panel<float>;
template class Panel<double>;

}  // namespace softmargin
