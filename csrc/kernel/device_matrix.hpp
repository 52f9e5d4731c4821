// A kernel matrix whose values a GPU computes, unless they are too few to be worth the trip.
#pragma once

#include "kernel/computed_matrix.hpp"
#include "kernel/device.hpp"

namespace softmargin {

template <class Real>
class DeviceMatrix : public ComputedMatrix<Real> {
 public:
  // The device must be open.
  DeviceMatrix(const Device& device, const FeatureSpace& space, const Matrix& x, Team& team)
      : OnCpu(space, x, team), device_(device) {}

  void block(Rows rows, Real* out, size_t stride) override {
    if (!pays(rows, rows)) return OnCpu::block(rows, out, stride);
    Device::require(device_.block(device_.context, kIsExact, rows, out, stride));
    this->team_.checkpoint();
  }

  std::vector<double> multiply(Rows targets, const Terms& sources) override {
    if (!pays(targets, sources.rows)) return OnCpu::multiply(targets, sources);
    const Matrix column{
        .rows = sources.rows.size(), .columns = 1, .values = sources.factors.data()};
    std::vector<double> sums(targets.size());
    multiply_many(targets, sources.rows, column, sums.data());
    return sums;
  }

  void multiply_many(Rows targets, Rows sources, const Matrix& factors, double* sums) override {
    if (!pays(targets, sources)) return OnCpu::multiply_many(targets, sources, factors, sums);
    Device::require(
        device_.add_products(device_.context, kIsExact, targets, sources, factors, sums));
    this->team_.checkpoint();
  }

 private:
  using OnCpu = ComputedMatrix<Real>;
  static constexpr bool kIsExact = std::is_same_v<Real, double>;

  bool pays(Rows targets, Rows sources) const {
    return device_.pays(this->space_, targets.size(), sources.size());
  }

  const Device& device_;
};

}  // namespace softmargin
