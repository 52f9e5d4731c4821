// The steps before and after the matrix product that gives a tile of dot products.
//
// A tile has a row for each source and a column for each target. No sum uses atomic operations,
// so a result does not depend on timing.

using Size = long long;

// A dense or CSR matrix. A dense one has no indices and no offsets.
template <class Value>
struct Matrix {
  const Value* values;
  const int* indices;
  const Size* offsets;
  Size columns;

  // Calls f(column, value) for every `step`-th entry of a row, from entry `first`.
  template <class F>
  __device__ void for_each_entry(Size row, Size first, Size step, F f) const {
    const Size begin = offsets ? offsets[row] : row * columns;
    const Size end = offsets ? offsets[row + 1] : begin + columns;
    for (Size at = begin + first; at < end; at += step)
      f(offsets ? indices[at] : at - begin, values[at]);
  }
};

// As csrc/kernel/kernel.hpp defines them.
struct Kernel {
  enum Kind : Size { kRbf, kPolynomial, kSigmoid } kind;
  double gamma, coef0;
  Size degree;

  template <class Real>
  __device__ Real operator()(Real dot, Real squared_norms) const {
    // The bounds also turn the NaN of an overflowed row into a value of 0.
    if (kind == kRbf)
      return exp(fmin(fmax(Real(gamma) * (2 * dot - squared_norms), Real(-999)), Real(0)));
    Real argument = Real(gamma) * dot + Real(coef0), power = 1;
    if (kind == kSigmoid) return tanh(argument);
    for (Size exponent = degree; exponent > 0; exponent /= 2, argument *= argument)
      if (exponent % 2) power *= argument;
    return power;
  }
};

// out[r, j] = x[rows[r], j] - origin[j] for the stored entries.
// The threads along x share a row.
template <class Real, class Value>
__global__ void expand(Matrix<Value> x, const int* rows, Size count, const double* origin,
                       Real* out, Size row_stride, Size column_stride) {
  const Size r = Size(blockIdx.x) * blockDim.y + threadIdx.y;
  if (r >= count) return;
  x.for_each_entry(rows[r], threadIdx.x, blockDim.x, [&](Size j, double value) {
    out[r * row_stride + j * column_stride] = origin ? value - origin[j] : value;
  });
}

// tile[s, t] = x[targets[t]] . panel[:, s], with a block of threads for each target.
template <class Real, class Value>
__global__ void sparse_dots(Matrix<Value> x, const int* targets, const Real* panel, Size sources,
                            Real* tile) {
  for (Size s = threadIdx.x; s < sources; s += blockDim.x) {
    Real dot = 0;
    x.for_each_entry(targets[blockIdx.x], 0, 1,
                     [&](Size j, Real value) { dot += value * panel[j * sources + s]; });
    tile[s * gridDim.x + blockIdx.x] = dot;
  }
}

// The rows along one side of a tile.
struct Side {
  const int* rows;
  Size count;
  const double* norms;  // squared, of every row of their matrix

  __device__ double norm(Size at) const { return norms[rows[at]]; }
};

// out[s, t] = k(source s, target t)
template <class Real>
__global__ void kernel_values(Kernel kernel, const Real* tile, Side sources, Side targets,
                              Real* out, Size stride) {
  const Size s = blockIdx.y, t = Size(blockIdx.x) * blockDim.x + threadIdx.x;
  if (t >= targets.count) return;
  out[s * stride + t] =
      kernel(tile[s * targets.count + t], Real(sources.norm(s) + targets.norm(t)));
}

// sums[t, m] += the sum over s of k(source s, target t) * factors[m, s], in double precision.
// The threads along y share the sources.
template <class Real, class Factor>
__global__ void add_products(Kernel kernel, const Real* tile, Side sources, Side targets,
                             Matrix<Factor> factors, Size outputs, double* sums) {
  extern __shared__ double parts[];
  const Size t = Size(blockIdx.x) * blockDim.x + threadIdx.x;
  const bool is_target = t < targets.count;
  for (Size m = blockIdx.y; m < outputs; m += gridDim.y) {
    double sum = 0;
    if (is_target) {
      const double norm = targets.norm(t);
      factors.for_each_entry(m, threadIdx.y, blockDim.y, [&](Size s, double factor) {
        sum += factor * kernel(tile[s * targets.count + t], Real(sources.norm(s) + norm));
      });
    }
    parts[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
    if (is_target && threadIdx.y == 0) {
      for (Size y = 1; y < blockDim.y; ++y) sum += parts[y * blockDim.x + threadIdx.x];
      sums[t * outputs + m] += sum;
    }
    __syncthreads();
  }
}
