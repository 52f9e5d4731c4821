// A kernel matrix times many sparse columns, with each kernel value computed once.
#pragma once

#include "kernel/panel.hpp"

namespace softmargin {

// sums[t, m] += Σ_s k(x's row targets[t], z's row sources[s]) · factors[s, m]
//
// The targets lie along the vectors, so each stored factor costs one sweep of them.
template <class Real>
void add_products(const FeatureSpace& space, const Matrix& x, Rows targets, const Matrix& z,
                  Rows sources, const Matrix& factors, double* sums, Team& team) {
  const size_t outputs = factors.columns;
  team.for_ranges(targets.size(), 240, [&](size_t begin, size_t end) {
    Panel<Real> panel(space);
    panel.choose(x, targets.subspan(begin, end - begin), team);
    const size_t stride = panel.stride();
    Buffer<double> by_output(outputs * stride);
    panel.evaluate(z, sources, [&](size_t first, size_t count, const Real* values) {
      if (first % 96 == 0) team.checkpoint();
      for (size_t s = 0; s < count; ++s) {
        factors.for_each_entry(first + s, [&](size_t output, double factor) {
          add_scaled(DenseRow<Real>{values + s * stride, stride}, Pack<double, 1>(factor),
                     &by_output[output * stride], 1);
        });
      }
    });
    for (size_t t = begin; t < end; ++t) {
      for (size_t m = 0; m < outputs; ++m)
        sums[t * outputs + m] += by_output[m * stride + t - begin];
    }
  });
}

}  // namespace softmargin
