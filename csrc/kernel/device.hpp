// A GPU that computes kernel values for the core, which reaches it only through these callbacks.
#pragma once

#include "kernel/feature_space.hpp"

namespace softmargin {

// It holds two matrices, x of the targets and z of the sources, which in training are the same.
// Any thread may call it. A callback that fails keeps its reason and returns non-zero.
struct Device {
  // The norms are squared, and from the origin. An empty origin is zero.
  int (*open)(void* context, std::span<const double> origin, std::span<const double> x_norms,
              std::span<const double> z_norms) = nullptr;
  // As KernelMatrix::block. `out` holds doubles if `is_exact`, and floats if not.
  int (*block)(void* context, bool is_exact, Rows rows, void* out, size_t stride) = nullptr;
  // As KernelMatrix::multiply_many.
  int (*add_products)(void* context, bool is_exact, Rows targets, Rows sources,
                      const Matrix& factors, double* sums) = nullptr;
  void* context = nullptr;  // null if there is no device
  double min_work = 0;  // in multiplications. The CPU does less sooner than it can hand it over.

  // Linear and precomputed kernels have no values to compute, and only the CPU takes the
  // distances of far-flung rows directly.
  bool serves(const FeatureSpace& space) const {
    const KernelKind kind = space.kernel().kind;
    return context && kind != KernelKind::linear && kind != KernelKind::precomputed &&
           !space.is_far_flung();
  }

  // Reading a target's row takes as long as its values for several dozen sources.
  bool pays(const FeatureSpace& space, size_t targets, size_t sources) const {
    return sources > 0 && 1.0 * targets * (sources + 48) * space.cost() > min_work;
  }

  static void require(int status) {
    if (status != 0) throw Interrupted();
  }
};

}  // namespace softmargin
