#pragma once

namespace softmargin {

//   linear      x·z
//   rbf         exp(−γ ‖x − z‖²)
//   polynomial  (γ x·z + coef0)^degree
//   sigmoid     tanh(γ x·z + coef0)
//   precomputed x holds the kernel matrix itself
enum class KernelKind : int { linear, rbf, polynomial, sigmoid, precomputed };

struct Kernel {
  KernelKind kind = KernelKind::rbf;
  double gamma = 1;
  double coef0 = 0;
  int degree = 3;
};

}  // namespace softmargin
