#include "linear/data/row_space.hpp"

#include "base/row_ops.hpp"

namespace softmargin {

template <class F>
SOFTMARGIN_INLINE inline void RowSpace::read(size_t i, size_t first, size_t count, F f) const {
  x_.visit_row(i, [&](auto row) SOFTMARGIN_INLINE {
    for (size_t k = 0; k < count; ++k) f(k, row.values[first + k] - mean_[first + k]);
  });
}

RowSpace::RowSpace(const Matrix& x, bool centre, Team& team)
    : x_(x),
      team_(team),
      mean_(x.columns),
      factor_(x.rows),
      coordinates_(OwnedMatrix::dense<double>(x.rows, x.rows)) {
  // Any point near the mean will do.
  const size_t samples = centre ? std::min<size_t>(x.rows, 32) : 0;
  for (size_t s = 0; s < samples; ++s) {
    const double share = 1.0 / samples;
    add_row<1>(x, s * x.rows / samples, &share, 1, mean_.data());
  }

  const size_t stride = padded_order(x.rows);
  const Buffer<double> gram =
      sum_squares(x.columns, x.rows, team, [&](size_t first, size_t count, double* columns) {
        for (size_t i = 0; i < x.rows; ++i) {
          read(i, first, count, [&](size_t k, double value) { columns[k * stride + i] = value; });
        }
      });
  for (size_t i = 0; i < x.rows; ++i) {
    std::copy_n(&gram[i * stride + i], x.rows - i, &factor_(i, i));
    if (factor_(i, i) == 0) factor_(i, i) = std::numeric_limits<double>::min();
  }
  factor_.factorise(team);
  for (size_t i = 0; i < x.rows; ++i) {
    double* row = coordinates_.typed_values<double>() + i * x.rows;
    for (size_t k = 0; k <= i; ++k) row[k] = factor_(k, i);
  }
}

double RowSpace::mean_score(const double* weights) const {
  return contiguous_dot<double>(mean_.data(), weights, mean_.size());
}

Planes RowSpace::project(const Matrix& weights, const double* intercepts) const {
  Planes planes{OwnedMatrix::dense<double>(weights.rows, x_.rows),
                {intercepts, intercepts + weights.rows}};
  team_.for_each(weights.rows, [&](size_t output) {
    const double one = 1;
    Buffer<double> plane(x_.columns);
    add_row<1>(weights, output, &one, 1, plane.data());
    const double shift = mean_score(plane.data());
    double* scores = planes.weights.typed_values<double>() + output * x_.rows;
    for (size_t i = 0; i < x_.rows; ++i) {
      team_.checkpoint();
      multiply_row<1, 1>(x_, i, plane.data(), 1, &scores[i]);
      scores[i] -= shift;
    }
    factor_.solve_lower(scores);
    planes.intercepts[output] += shift;
  });
  return planes;
}

Planes RowSpace::lift(const Matrix& weights, const double* intercepts) const {
  const size_t outputs = weights.columns;
  Buffer<double> shares(outputs * x_.rows);  // of each row, in each output's weights
  for (size_t k = 0; k < x_.rows; ++k) {
    weights.for_each_entry(k, [&](size_t output, double v) { shares[output * x_.rows + k] = v; });
  }
  team_.for_each(outputs, [&](size_t output) { factor_.solve_upper(&shares[output * x_.rows]); });

  Planes planes{OwnedMatrix::dense<double>(outputs, x_.columns),
                {intercepts, intercepts + outputs}};
  double* lifted = planes.weights.typed_values<double>();
  team_.for_ranges(x_.columns, kSlice, [&](size_t begin, size_t end) {
    double slice[kSlice];
    for (size_t i = 0; i < x_.rows; ++i) {
      read(i, begin, end - begin, [&](size_t k, double value) { slice[k] = value; });
      for (size_t output = 0; output < outputs; ++output) {
        add_scaled(DenseRow<double>{slice, end - begin},
                   Pack<double, 1>(shares[output * x_.rows + i]),
                   lifted + output * x_.columns + begin, 1);
      }
    }
  });
  for (size_t output = 0; output < outputs; ++output) {
    planes.intercepts[output] -= mean_score(lifted + output * x_.columns);
  }
  return planes;
}

}  // namespace softmargin
