// What happens to a document before it is cut up.
#pragma once

#include "base/team.hpp"
#include "text/unicode.hpp"
#include "text/utf8.hpp"

namespace softmargin {

// Both decompose by compatibility. Then `marks` drops what combines, and `ascii` all but ASCII.
enum class Stripping : int { none, marks, ascii };

struct Normalization {
  bool lowercase = false;  // as Python's str.lower does
  Stripping stripping = Stripping::none;
  bool compose = false;  // to NFC, without invisible characters
};

class Normalizer {
 public:
  // The result is sealed, and lasts until the next call.
  std::string_view operator()(std::string_view document, const Normalization& steps,
                              Team* team = nullptr);

 private:
  template <class Applies, class Replace>
  void rewrite(Applies applies, Replace replace);

  void lower();
  void strip(Stripping stripping);
  void compose();
  bool is_final_sigma(const char* sigma, const char* next) const;

  const Unicode& unicode_ = Unicode::tables();
  Team* team_ = nullptr;
  Text text_, rewritten_;
  std::u32string codes_;
};

}  // namespace softmargin
